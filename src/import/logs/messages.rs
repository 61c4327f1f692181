//! Parts of the error messages about a log whose format is not understood.

pub const FORMAT_HINT: &str = "give its layout with --format, as the server's log_format or LogFormat has it, \
    such as --format '$remote_addr [$time_local] \"$request\" $status \"$http_user_agent\"'";
pub const WHOLE_LINE_HINT: &str = "which must describe every field to the end of the line";
const EXCERPT_CHARS: usize = 300;

/// The start of a line, safe to quote in a message.
pub fn excerpt(line: &[u8]) -> String {
    let start: String = String::from_utf8_lossy(line).chars().take(EXCERPT_CHARS).collect();
    start.replace(|letter: char| letter.is_control() && letter != '\t', "\u{fffd}")
}
