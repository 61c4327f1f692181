//! Which layout a log has. Its first request decides, so that a layout which a later release learns
//! never changes which lines of an imported log are its requests.

use std::sync::LazyLock;

use super::w3c::Columns;
use super::{Entry, Flaw, Template, json};
use crate::time::Zone;

/// Application Load Balancers start a line with its type, and Classic ones do not.
static LOAD_BALANCERS: LazyLock<[Template; 2]> = LazyLock::new(|| {
    let fields = r#"$time_iso8601 $elb $remote_addr $target $t1 $t2 $t3 $status $target_status $received $sent "$request" "$http_user_agent"$http_any_more"#;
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
        if let (None | Some(Layout::W3c(_)), Some(names)) = (&self.layout, line.strip_prefix(b"#Fields:")) {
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
        if let Some(format) = &self.format {
            let entry = format.parse(line, self.zone)?;
            let text = self.identity(line);
            return Ok(Entry { text, rest: &line[text.len()..], ..entry });
        }
        if let Some(layout) = &self.layout {
            return layout.parse(line, self.zone);
        }
        if line.starts_with(b"#") {
            return Err(Flaw::Directive);
        }
        let mut flaws = known_layouts().filter_map(|layout| layout.parse(line, self.zone).err());
        Err(flaws.find(|flaw| *flaw != Flaw::NotALogLine).unwrap_or(Flaw::NotALogLine))
    }

    /// It does not depend on the format, since a log must be known again under another one, or none.
    fn identity<'a>(&self, line: &'a [u8]) -> &'a [u8] {
        if let Some(Ok(entry)) = self.layout.as_ref().map(|layout| layout.parse(line, self.zone)) {
            return entry.text;
        }
        // The last field may be half written.
        let last_separator = line.iter().rposition(|byte| b" \t|;,".contains(byte));
        &line[..last_separator.unwrap_or(line.len())]
    }
}

fn known_layouts() -> impl Iterator<Item = Layout> {
    let load_balancers = (0..2).map(|kind| Layout::LoadBalancer(&LOAD_BALANCERS[kind]));
    [Layout::Usual, Layout::Json].into_iter().chain(load_balancers)
}

impl Layout {
    fn parse<'a>(&self, line: &'a [u8], zone: Zone) -> Result<Entry<'a>, Flaw> {
        match self {
            Self::Usual => super::parse(line),
            Self::Json if line.starts_with(b"{") => json::parse(line, zone),
            Self::Json => Err(Flaw::NotALogLine),
            Self::W3c(columns) => columns.parse(line),
            Self::LoadBalancer(template) => template.parse(line, zone),
        }
    }
}
