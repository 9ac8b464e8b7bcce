//! The kinds of error that a client can branch on, and how they travel in a gRPC status.

use std::fmt;

use prost::Message;
use tonic::{Code, Status};

use crate::exit::BadInput;
use crate::v1::{ErrorDetail, ErrorKind};

/// A status travels in headers, which have a size limit of their own.
const MAX_MESSAGE_BYTES: usize = 2000;
const DETAIL_TYPE_URL: &str = "type.googleapis.com/devhelp.v1.ErrorDetail";

/// An error that has its own [`ErrorKind`]. Each message names the cause and the next step.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RequestError {
    /// The request names a session or a job that does not exist. This counts as bad input.
    NotFound(String),
    /// The session is in use.
    Busy(String),
    TerminalInUse,
}

impl fmt::Display for RequestError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotFound(message) | Self::Busy(message) => f.write_str(message),
            Self::TerminalInUse => f.write_str("another client has that command's terminal"),
        }
    }
}

impl std::error::Error for RequestError {}

/// `google.rpc.Status`, which is what gRPC libraries expect a status's details to hold.
#[derive(Message)]
struct RpcStatus {
    #[prost(int32, tag = "1")]
    code: i32,
    #[prost(string, tag = "2")]
    message: String,
    #[prost(message, repeated, tag = "3")]
    details: Vec<Any>,
}

/// `google.protobuf.Any`
#[derive(Message)]
struct Any {
    #[prost(string, tag = "1")]
    type_url: String,
    #[prost(bytes = "vec", tag = "2")]
    value: Vec<u8>,
}

pub fn kind_of(error: &anyhow::Error) -> ErrorKind {
    match error.downcast_ref() {
        Some(RequestError::NotFound(_)) => ErrorKind::NotFound,
        Some(RequestError::Busy(_)) => ErrorKind::Busy,
        Some(RequestError::TerminalInUse) => ErrorKind::TerminalInUse,
        None if error.is::<BadInput>() => ErrorKind::BadInput,
        None => ErrorKind::Failed,
    }
}

/// Whether the error is the caller's to fix.
pub fn is_bad_input(error: &anyhow::Error) -> bool {
    matches!(kind_of(error), ErrorKind::BadInput | ErrorKind::NotFound)
}

pub fn to_status(error: &anyhow::Error) -> Status {
    let code = if is_bad_input(error) {
        Code::InvalidArgument
    } else {
        Code::FailedPrecondition
    };
    let mut message = format!("{error:#}");
    message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));

    let detail = ErrorDetail {
        kind: kind_of(error).into(),
    };
    let rpc_status = RpcStatus {
        code: code.into(),
        message: message.clone(),
        details: vec![Any {
            type_url: DETAIL_TYPE_URL.to_owned(),
            value: detail.encode_to_vec(),
        }],
    };
    Status::with_details(code, message, rpc_status.encode_to_vec().into())
}

/// Returns `None` if the status has no kind, as when the connection was lost.
pub fn kind_in_status(status: &Status) -> Option<ErrorKind> {
    let rpc_status = RpcStatus::decode(status.details()).ok()?;
    let packed = rpc_status.details.iter().find(|any| any.type_url == DETAIL_TYPE_URL)?;
    let detail = ErrorDetail::decode(packed.value.as_slice()).ok()?;
    Some(detail.kind())
}

#[cfg(test)]
mod tests {
    use anyhow::anyhow;

    use super::*;

    #[test]
    fn the_type_of_an_error_decides_its_kind_and_code() {
        let text = || "session s is busy".to_owned();
        let cases = [
            (anyhow!(text()), ErrorKind::Failed, Code::FailedPrecondition),
            (BadInput(text()).into(), ErrorKind::BadInput, Code::InvalidArgument),
            (
                RequestError::NotFound(text()).into(),
                ErrorKind::NotFound,
                Code::InvalidArgument,
            ),
            (
                RequestError::Busy(text()).into(),
                ErrorKind::Busy,
                Code::FailedPrecondition,
            ),
        ];
        for (error, kind, code) in cases {
            let status = to_status(&error.context("cannot fork"));
            assert_eq!(kind_in_status(&status), Some(kind));
            assert_eq!(status.code(), code);
            assert_eq!(status.message(), "cannot fork: session s is busy");
        }
        assert_eq!(kind_in_status(&Status::unavailable("gone")), None);
    }
}
