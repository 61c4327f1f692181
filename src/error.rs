//! The one error that routes, jobs and the ledger share.

mod answer;
mod unknown;

use std::fmt::Display;

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

const SHOWN_NAME_BYTES: usize = 80;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Stable names for what went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    InvalidBody,
    InvalidField,
    InvalidRange,
    RangeTooLong,
    ResolutionUnavailable,
    QueryTooLarge,
    KeyRequired,
    InvalidKey,
    Forbidden,
    NotFound,
    UnknownSite,
    UnknownCounter,
    UnknownDimension,
    UnknownJob,
    UnknownKey,
    MethodNotAllowed,
    RequestTimeout,
    Conflict,
    Overflow,
    TooLarge,
    RateLimited,
    Internal,
    RedisUnavailable,
    PostgresUnavailable,
    SpoolFull,
    CatchingUp,
    Overloaded,
}

impl Code {
    pub fn because(self, message: impl Into<String>) -> Error {
        Error { code: self, message: message.into(), retry_after: 1 }
    }

    pub fn status(self) -> StatusCode {
        use Code::*;
        match self {
            InvalidBody | InvalidField | InvalidRange | RangeTooLong | ResolutionUnavailable | QueryTooLarge => {
                StatusCode::BAD_REQUEST
            }
            KeyRequired | InvalidKey => StatusCode::UNAUTHORIZED,
            Forbidden => StatusCode::FORBIDDEN,
            NotFound | UnknownSite | UnknownCounter | UnknownDimension | UnknownJob | UnknownKey => {
                StatusCode::NOT_FOUND
            }
            MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
            RequestTimeout => StatusCode::REQUEST_TIMEOUT,
            Conflict | Overflow => StatusCode::CONFLICT,
            TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            RateLimited => StatusCode::TOO_MANY_REQUESTS,
            Internal => StatusCode::INTERNAL_SERVER_ERROR,
            RedisUnavailable | PostgresUnavailable | SpoolFull | CatchingUp | Overloaded => {
                StatusCode::SERVICE_UNAVAILABLE
            }
        }
    }
}

// `message` and `Display` have the whole cause. Serializing gives only what a caller may know.
#[derive(Clone, Debug, thiserror::Error, Serialize, ToSchema)]
#[error("{message}")]
#[serde(into = "answer::ForCaller")]
pub struct Error {
    pub code: Code,
    pub message: String,
    /// Seconds, sent with 429 and 503.
    #[serde(skip)]
    pub retry_after: u32,
}

#[derive(Serialize, ToSchema)]
pub struct ErrorAnswer {
    error: Error,
}

impl Error {
    /// `cause` completes a sentence that starts with the field's name.
    pub fn field(name: &str, cause: impl Display) -> Self {
        let shown = &name[..name.floor_char_boundary(SHOWN_NAME_BYTES)];
        Code::InvalidField.because(format!("`{shown}` {cause}"))
    }

    /// As from a shell's variable that is not set. Taken as absent, it would give everyone's figures.
    pub fn blank_filter(name: &str) -> Self {
        Self::field(name, "is blank: give a value, or leave the filter out")
    }

    /// What [`Error::field`] was given, if it made this error.
    pub fn field_and_cause(&self) -> Option<(&str, &str)> {
        self.message.strip_prefix('`')?.split_once("` ").filter(|_| self.code == Code::InvalidField)
    }

    pub fn internal(cause: impl Display) -> Self {
        tracing::error!(%cause, "internal error");
        Code::Internal.because(format!("internal error: {cause}"))
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let status = self.code.status();
        let extra = match status {
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                Some([(header::RETRY_AFTER, HeaderValue::from(self.retry_after))])
            }
            StatusCode::UNAUTHORIZED => Some([(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))]),
            _ => None,
        };
        (status, extra, Json(ErrorAnswer { error: self })).into_response()
    }
}
