//! `grants`.

use anyhow::Result;
use devhelp_proto::exit;
use devhelp_proto::v1::{Grant, ListGrantsRequest, RevokeRequest};

use super::Invocation;
use crate::cli::GrantsCommand;
use crate::{screen, table};

pub async fn run(invocation: &Invocation, action: Option<GrantsCommand>) -> Result<u8> {
    let mut client = invocation.connect().await?;
    match action {
        None => {
            let reply = client.list_grants(ListGrantsRequest {}).await?.into_inner();
            print_grants(invocation, reply.grants, "ALLOWS")
        }
        Some(GrantsCommand::Revoke { ids }) => {
            let dir = invocation.dir_string()?;
            let reply = client.revoke(RevokeRequest { ids, dir }).await?.into_inner();
            print_grants(invocation, reply.grants, "REVOKED")
        }
    }
}

fn print_grants(invocation: &Invocation, grants: Vec<Grant>, last_heading: &str) -> Result<u8> {
    if invocation.global.json {
        screen::json_line(&grants)?;
    } else if grants.is_empty() {
        screen::note("No yes is remembered.");
    } else {
        let heading = ["ID", "SINCE", "DIRECTORY", last_heading];
        screen::out(table::format_with_heading(heading, grants.into_iter().map(row)))?;
    }
    Ok(exit::DONE)
}

fn row(grant: Grant) -> [String; 4] {
    [grant.id, table::local_time(&grant.created), grant.dir, grant.allows]
}
