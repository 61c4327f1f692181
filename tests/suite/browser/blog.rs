//! Somebody's site, on another origin than hitmeter's.

use axum::Router;
use axum::http::{HeaderMap, Uri};
use axum::response::Html;
use axum::routing::get;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use crate::harness::TestApp;

/// Lists what the page fetches in `asked`, so that a test can tell that nothing more was sent.
const PRELUDE: &str = r#"<!doctype html><meta charset="utf-8"><script>
  const asked = window.asked = [], realFetch = fetch;
  window.fetch = (url, options) => (asked.push(new URL(url, location).pathname), realFetch(url, options));
</script>"#;

pub struct Blog {
    port: u16,
    _server: AbortOnDropHandle<()>,
}

impl Blog {
    /// Serves each (path, HTML), where `*` stands for any other path and `HITMETER` for the app's
    /// address. Like a reverse proxy, it also serves the app under `/analytics/`.
    pub async fn start(app: &TestApp, pages: &[(&str, &str)]) -> Self {
        let mut router = Router::new();
        for (path, body) in pages {
            let page = Html(format!("{PRELUDE}{}", body.replace("HITMETER", &app.url())));
            router = match *path {
                "*" => router.fallback(async || page),
                path => router.route(path, get(async || page)),
            };
        }
        let target = app.url();
        let proxy = get(async move |uri: Uri, headers: HeaderMap| {
            let path = uri.to_string().replacen("/analytics", "", 1);
            let client = reqwest::Client::builder().no_proxy().tls_certs_only([]);
            let request = client.build().unwrap().get(target + &path).headers(headers);
            let reply = request.send().await.expect("hitmeter's reply");
            let (status, headers) = (reply.status(), reply.headers().clone());
            (status, headers, reply.bytes().await.expect("a body"))
        });
        let router = router.route("/analytics/", proxy.clone()).route("/analytics/{*path}", proxy);

        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a port");
        let port = listener.local_addr().expect("an address").port();
        let server = tokio::spawn(async { axum::serve(listener, router).await.unwrap() });
        Self { port, _server: AbortOnDropHandle::new(server) }
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://localhost:{}{path}", self.port)
    }

    /// The same pages under another host name.
    pub fn elsewhere(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }
}
