//! `grants`.

use anyhow::Result;
use devhelp_proto::exit;
use devhelp_proto::v1::{ListGrantsRequest, RevokeRequest};

use super::Invocation;
use crate::cli::Grants;
use crate::{screen, table};

pub async fn manage(invocation: &Invocation, action: Option<Grants>) -> Result<u8> {
    let mut client = invocation.client().await?;
    let (reply, heading) = match action {
        None => (client.list_grants(ListGrantsRequest {}).await?, "ALLOWS"),
        Some(Grants::Revoke { ids }) => (
            client
                .revoke(RevokeRequest {
                    ids,
                    dir: invocation.dir_text()?,
                })
                .await?,
            "REVOKED",
        ),
    };
    let grants = reply.into_inner().grants;
    if invocation.global.json {
        screen::json_line(&grants)?;
    } else if grants.is_empty() {
        screen::note("No yes is remembered.");
    } else {
        let rows = grants
            .into_iter()
            .map(|grant| [grant.id, table::local_time(&grant.created), grant.dir, grant.allows]);
        screen::out(table::format(
            [["ID", "SINCE", "DIRECTORY", heading].map(str::to_owned)]
                .into_iter()
                .chain(rows),
        ))?;
    }
    Ok(exit::DONE)
}
