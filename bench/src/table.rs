//! Printing figures.

use std::time::Duration;

use comfy_table::Table;
use comfy_table::presets::ASCII_MARKDOWN;

/// Prints a Markdown table under `title`, unless it has no rows.
pub fn print<const N: usize>(title: &str, header: [&str; N], rows: Vec<[String; N]>) {
    if !rows.is_empty() {
        let mut table = Table::new();
        table.load_preset(ASCII_MARKDOWN).set_header(header).add_rows(rows);
        println!("\n{title}\n\n{table}");
    }
}

/// `value` to about three figures.
pub fn figure(value: f64) -> String {
    let decimals = usize::from(value < 100.0) + usize::from(value < 10.0);
    format!("{value:.decimals$}")
}

pub fn times(ratio: f64) -> String {
    format!("{}x", figure(ratio))
}

pub fn time(duration: Duration) -> String {
    match duration.as_secs_f64() {
        seconds @ 1.0.. => format!("{} s", figure(seconds)),
        seconds @ 1e-3.. => format!("{} ms", figure(seconds * 1e3)),
        seconds => format!("{} µs", figure(seconds * 1e6)),
    }
}

pub fn megabytes(bytes: u64) -> String {
    format!("{} MB", bytes / 1_000_000)
}
