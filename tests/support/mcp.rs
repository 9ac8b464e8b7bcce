//! An MCP client that cannot show forms. Dropping it kills the server.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use super::World;
use super::process::kill_and_reap;

pub struct McpClient {
    server: Child,
    messages: Lines<BufReader<ChildStdout>>,
}

impl McpClient {
    pub fn new(world: &World) -> Self {
        let mut server = world
            .command(&["mcp"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let messages = BufReader::new(server.stdout.take().unwrap()).lines();
        let mut client = Self { server, messages };

        let params = json!({
            "protocolVersion": "2025-06-18",
            "capabilities": {},
            "clientInfo": {"name": "editor", "version": "1"},
        });
        client.send(json!({"id": 0, "method": "initialize", "params": params}));
        client.receive();
        client.send(json!({"method": "notifications/initialized"}));
        client
    }

    pub fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        writeln!(self.server.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    pub fn receive(&mut self) -> Value {
        serde_json::from_str(&self.messages.next().unwrap().unwrap()).unwrap()
    }

    /// Calls a tool, and does not wait for the result.
    pub fn start(&mut self, id: u32, tool: &str, arguments: Value) {
        self.send(json!({"id": id, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}));
    }

    /// Calls a tool, and returns the text of its result.
    pub fn call(&mut self, tool: &str, arguments: Value) -> String {
        self.start(fastrand::u32(..), tool, arguments);
        self.receive()["result"]["content"][0]["text"]
            .as_str()
            .unwrap()
            .to_owned()
    }
}

impl Drop for McpClient {
    fn drop(&mut self) {
        kill_and_reap(&mut self.server);
    }
}
