//! The badge holds no text of the caller's, only a number.

const LABEL_WIDTH: usize = 44;

pub fn svg(views: i64) -> String {
    let digits = views.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    let number = groups.join(",");
    let number_width = 12 + 7 * digits.len() + 4 * (groups.len() - 1);
    let (width, middle) = (LABEL_WIDTH + number_width, LABEL_WIDTH + number_width / 2);
    let title = if views == 1 { "1 view".into() } else { format!("{views} views") };
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="20" role="img" aria-label="{title}"><title>{title}</title><clipPath id="round"><rect width="{width}" height="20" rx="3"/></clipPath><g clip-path="url(#round)"><rect width="{LABEL_WIDTH}" height="20" fill="#444c56"/><rect x="{LABEL_WIDTH}" width="{number_width}" height="20" fill="#2563eb"/></g><g fill="#fff" font-family="Verdana,DejaVu Sans,sans-serif" font-size="11" text-anchor="middle"><text x="22" y="14">views</text><text x="{middle}" y="14">{number}</text></g></svg>"##
    )
}
