//! Which layout a log has. That of its first request is tried first, and a joined log may have several.

use std::sync::LazyLock;

use super::w3c::Columns;
use super::{Entry, Flaw, Template, bunny, json};
use crate::time::Zone;

/// Application Load Balancers start a line with its type, and Classic ones do not.
static LOAD_BALANCERS: LazyLock<[Template; 2]> = LazyLock::new(|| {
    let fields = r#"$time_iso8601 $elb $remote_addr:$remote_port $target $t1 $t2 $t3 $status $target_status $received $sent "$request" "$http_user_agent"$http_any_more"#;
    [format!("$type {fields}"), fields.to_owned()].map(|format| format.parse().expect("a valid format"))
});

#[derive(Clone)]
pub struct Parser {
    /// What `--format` gave. It then reads the lines, and `layout` only says what they are known by.
    format: Option<Template>,
    layout: Option<Layout>,
    /// That of times without an offset.
    zone: Zone,
}

#[derive(Clone)]
enum Layout {
    Usual,
    Json,
    Bunny,
    W3c(Columns),
    LoadBalancer(&'static Template),
}

impl Parser {
    pub fn new(format: Option<Template>, zone: Zone) -> Self {
        Self { format, layout: None, zone }
    }

    pub fn is_given(&self) -> bool {
        self.format.is_some()
    }

    /// Takes what a line shows of the layout. It fails if that can describe no request.
    pub fn study(&mut self, line: &[u8]) -> Result<(), String> {
        // IIS names its columns again after each restart, and they may have changed.
        if let Some(names) = line.strip_prefix(b"#Fields:") {
            match Columns::new(&String::from_utf8_lossy(names)) {
                Ok(columns) => self.layout = Some(Layout::W3c(columns)),
                Err(_) if self.is_given() => {}
                Err(cause) => return Err(cause),
            }
        }
        if self.layout.is_none() {
            self.layout = known_layouts().find(|layout| layout.parse(line, self.zone).is_ok());
        }
        Ok(())
    }

    pub fn parse<'a>(&self, line: &'a [u8]) -> Result<Entry<'a>, Flaw> {
        let Some(format) = &self.format else { return self.recognise(line) };
        let entry = format.parse(line, self.zone)?;
        // What a line is known by does not depend on the format, since it may come again under another, or none.
        let (text, own) = match self.recognise(line) {
            Ok(known) => (known.text, known.own),
            Err(_) => {
                let text = without_last_field(line);
                (text, if entry.own.len() > text.len() { entry.own } else { text })
            }
        };
        Ok(Entry { text, rest: &line[text.len()..], own, ..entry })
    }

    fn recognise<'a>(&self, line: &'a [u8]) -> Result<Entry<'a>, Flaw> {
        let mut flaw = match self.layout.as_ref().map(|layout| layout.parse(line, self.zone)) {
            Some(Ok(entry)) => return Ok(entry),
            _ if line.starts_with(b"#") => return Err(Flaw::Directive),
            Some(Err(flaw)) => flaw,
            None => Flaw::NotALogLine,
        };
        for layout in known_layouts() {
            match layout.parse(line, self.zone) {
                Ok(entry) => return Ok(entry),
                Err(other) if flaw == Flaw::NotALogLine => flaw = other,
                Err(_) => {}
            }
        }
        Err(flaw)
    }
}

/// It may be half written.
fn without_last_field(line: &[u8]) -> &[u8] {
    &line[..line.iter().rposition(|byte| b" \t|;,".contains(byte)).unwrap_or(line.len())]
}

fn known_layouts() -> impl Iterator<Item = Layout> {
    let load_balancers = (0..2).map(|kind| Layout::LoadBalancer(&LOAD_BALANCERS[kind]));
    [Layout::Usual, Layout::Json, Layout::Bunny].into_iter().chain(load_balancers)
}

impl Layout {
    fn parse<'a>(&self, line: &'a [u8], zone: Zone) -> Result<Entry<'a>, Flaw> {
        match self {
            Self::Usual => super::parse(line),
            Self::Json if line.starts_with(b"{") => json::parse(line, zone),
            Self::Json => Err(Flaw::NotALogLine),
            Self::Bunny => bunny::parse(line),
            Self::W3c(columns) => columns.parse(line),
            Self::LoadBalancer(template) => template.parse(line, zone).map(|entry| Entry { own: entry.text, ..entry }),
        }
    }
}
