//! The options of `hitmeter import` that apply only to logs. The comments on the fields are its `--help`.

use super::line::Template;

/// Tells the importer what it cannot work out from the log itself.
#[derive(clap::Args)]
#[group(id = "log_options")]
pub struct Options {
    /// The layout of a log that is not recognised, as nginx's log_format or Apache's LogFormat has it
    ///
    /// Give the string or the whole directive. It must describe the whole line, and have a client, a time, a request
    /// and a status. Variables that are not listed here are skipped.
    ///
    /// Client: $remote_addr, or else the first address of $http_x_forwarded_for, $http_x_real_ip or
    /// $http_cf_connecting_ip. In Apache, %h, %a, or those headers as %{X-Forwarded-For}i.
    ///
    /// Time: $time_local, $time_iso8601 or $msec. In Apache, %t, %{sec}t or %{%F %T}t. A time without an offset is in
    /// the site's zone.
    ///
    /// Request: $request, or $request_method with either $request_uri or $uri and $args. In Apache, %r, or %m with %U
    /// and %q.
    ///
    /// Status: $status. In Apache, %>s.
    ///
    /// Optional: $http_user_agent, $http_referer, $host, $sent_http_content_type, $http_sec_fetch_dest and
    /// $http_sec_purpose. In Apache, %v, %{Content-Type}o, and the request's headers as %{User-Agent}i.
    #[arg(long, value_name = "STRING")]
    pub format: Option<Template>,
    /// Count every line that has a method and a path, not only people's successful GETs of pages
    #[arg(long)]
    pub all: bool,
    /// Take a line with no user agent for a person's, as in Traefik's default log
    ///
    /// Without this option, a log whose user agents are all empty is refused if it is Traefik's or has three pages or more.
    /// So is a log of Traefik that has three clients and three pages before its first user agent.
    #[arg(long)]
    pub(super) allow_no_agent: bool,
    /// Which is the visitor, where a line has two addresses and either could be
    ///
    /// A client is an address or a host name. Without this option, it is the first of a list such as "203.0.113.7,
    /// 10.0.0.2", and the public one of a private and a public address. A line with two public or two private addresses
    /// is skipped.
    ///
    /// A line may also have an address in a header such as X-Forwarded-For, or after the user agent as in nginx's main
    /// format. "last" takes that address. A log in which most lines or most page views have one is refused until this
    /// option is given.
    #[arg(long)]
    pub(super) client: Option<ClientPosition>,
}

impl Options {
    pub fn has_client_position(&self) -> bool {
        self.client.is_some()
    }

    pub fn is_any_given(&self) -> bool {
        self.format.is_some() || self.all || self.allow_no_agent || self.client.is_some()
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum ClientPosition {
    First,
    Last,
}
