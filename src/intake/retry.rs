//! Retry ids, by which a repeated event is recognised and counted only once.

use axum::http::HeaderName;
use utoipa::IntoParams;
use utoipa::openapi::path::{Parameter, ParameterBuilder, ParameterIn};
use utoipa::openapi::{Object, Required, Type};

use crate::error::{Code, Error, Result};
use crate::http::{Call, network_of};
use crate::ledger::{Channel, Event, RetryId, Status};
use crate::text;

pub const ID_BYTES: usize = 256;
const KEYLESS_RETRY_SECONDS: i64 = 600;
const HEADER: HeaderName = HeaderName::from_static("idempotency-key");
const HEADER_NAME: &str = "Idempotency-Key";

/// Stands for the header in the OpenAPI document.
pub struct IdempotencyKey;

impl IntoParams for IdempotencyKey {
    fn into_params(_: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
        let header =
            ParameterBuilder::new().name(HEADER_NAME).parameter_in(ParameterIn::Header).required(Required::False);
        let description = "The event's `id`, of up to 256 bytes. If the event has a different `id` too, the answer is 400. \
                           For a batch, this header names the whole batch.";
        vec![header.description(Some(description)).schema(Some(Object::with_type(Type::String))).build()]
    }
}

/// The header's value without quotes. The standard requires quotes, but most clients omit them.
pub(super) fn idempotency_key(call: &Call) -> Result<Option<String>> {
    let Some(value) = call.header(HEADER) else { return Ok(None) };
    let key = value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(&value);
    Ok(Some(text::validate(HEADER_NAME, key, ID_BYTES)?.to_owned()).filter(|_| !key.is_empty()))
}

/// The event's own `id`, or else the request's `Idempotency-Key`.
pub(super) fn retry_id(call: &Call, channel: Channel, id: Option<&str>, now: i64) -> Result<Option<RetryId>> {
    let hash = match id {
        Some(id) => id_hash(call, channel, text::validate("id", id, ID_BYTES)?),
        None => match idempotency_key(call)? {
            Some(key) => id_hash(call, channel, &key),
            None => return Ok(None),
        },
    };
    let seconds = if call.is_trusted() { call.app.retry_seconds } else { KEYLESS_RETRY_SECONDS };
    Ok(Some(RetryId { hash, expires: now + seconds, content: None }))
}

fn id_hash(call: &Call, channel: Channel, id: &str) -> [u8; 16] {
    // A keyless caller must not be able to use up the ids of others.
    let client = (!call.is_trusted()).then(|| network_of(call.client).octets());
    let scope = channel.intake_key(Status::Counted);
    call.app.installation.secret.wide_hash(&[scope.as_bytes(), client.as_slice().as_flattened(), id.as_bytes()])
}

/// Refuses a single event whose `id` differs from the request's `Idempotency-Key`.
pub(super) fn refuse_two_ids(call: &Call, event: &Event) -> Result<()> {
    match (event.retry_id, idempotency_key(call)?) {
        (Some(id), Some(key)) if id.hash != id_hash(call, event.channel, &key) => {
            Err(Error::field("id", format!("differs from the header {HEADER_NAME}, which is its other name: send one")))
        }
        _ => Ok(()),
    }
}

/// Derives an id from the batch's `key` for each item that has no id of its own, and returns the position of the first
/// such item. Each derived id carries a hash of the whole batch, so the first item conflicts with any different batch
/// under that key.
pub(super) fn assign_item_ids<'a>(
    call: &Call,
    key: &str,
    events: impl Iterator<Item = &'a mut Event>,
) -> Option<usize> {
    let secret = &call.app.installation.secret;
    let (mut content, mut without_id) = (0u64, Vec::new());
    for (position, event) in events.enumerate() {
        let Some(id) = &mut event.retry_id else { continue };
        content = secret.hash(&[&content.to_le_bytes(), &id.hash, &id.content.unwrap_or_default().to_le_bytes()]);
        if id.hash == id_hash(call, event.channel, key) {
            without_id.push((position, id));
        }
    }
    for (number, (_, id)) in (0u64..).zip(&mut without_id) {
        // The first item keeps the key's own hash, so it also conflicts with a single event under that key.
        if number > 0 {
            id.hash = secret.wide_hash(&[b"item", &id.hash, &number.to_le_bytes()]);
        }
        id.content = Some(content);
    }
    without_id.first().map(|(position, _)| *position)
}

pub fn refuse_conflict(status: Status) -> Result<Status> {
    if status == Status::Conflict { Err(conflict()) } else { Ok(status) }
}

pub(super) fn conflict() -> Error {
    Code::Conflict.because(format!(
        "this `id` or {HEADER_NAME} was used for other content, so nothing was counted: give each its own"
    ))
}
