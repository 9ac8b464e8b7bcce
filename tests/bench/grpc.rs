//! Times calls of the daemon's API, without the cost of starting a client.

use std::time::Duration;

use devhelp_client::connect::{Client, connect};
use devhelp_proto::home::Home;
use devhelp_proto::v1::Caller;

use crate::support::World;
use crate::timing::time_call;

/// A client that stays connected.
pub struct Grpc {
    runtime: tokio::runtime::Runtime,
    client: Client,
    caller: Caller,
}

impl Grpc {
    pub fn connect(world: &World) -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap();
        let home = Home {
            config_dir: world.state.clone(),
            state_dir: world.state.clone(),
            is_overridden: true,
        };
        let client = runtime.block_on(connect(&home)).unwrap().client;

        let env = world
            .env
            .iter()
            .map(|(name, value)| (name.clone(), value.clone().into_bytes()))
            .collect();
        let caller = Caller {
            dir: world.repo.display().to_string(),
            env,
            ..Default::default()
        };
        Self {
            runtime,
            client,
            caller,
        }
    }

    /// The median time of `call`.
    pub fn time(&self, call: impl AsyncFn(&mut Client, Option<Caller>)) -> Duration {
        let mut client = self.client.clone();
        time_call(|| self.runtime.block_on(call(&mut client, Some(self.caller.clone()))))
    }
}
