//! Converts between the daemon's own types and the generated gRPC ones, which go no further than the service.
//!
//! The types that clients use too are converted in `devhelp_proto::wire`.

mod events;
mod listings;
mod requests;

pub use self::events::{event, model_kind, question};
pub use self::listings::{check, gap, grants, job, session, task, undo_step};
pub use self::requests::{action, answer, audit_filter, caller, row_limit};
