//! An MCP client that cannot show forms. Dropping it kills the server.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use super::World;

pub struct McpClient(Child, Lines<BufReader<ChildStdout>>);

impl McpClient {
    pub fn new(world: &World) -> Self {
        let mut child = world
            .command(&["mcp"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut peer = Self(child, lines);
        let client = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "editor", "version": "1"}});
        peer.send(json!({"id": 0, "method": "initialize", "params": client}));
        peer.receive();
        peer.send(json!({"method": "notifications/initialized"}));
        peer
    }

    pub fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        writeln!(self.0.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    pub fn receive(&mut self) -> Value {
        serde_json::from_str(&self.1.next().unwrap().unwrap()).unwrap()
    }

    pub fn start(&mut self, id: u32, tool: &str, arguments: Value) {
        self.send(json!({"id": id, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}));
    }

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
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
