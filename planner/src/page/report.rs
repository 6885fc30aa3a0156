//! The page and its data as one file.

use std::collections::BTreeMap;
use std::io::{self, Write};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use miniz_oxide::deflate::compress_to_vec_zlib;
use resplan_store::Time;
use serde_json::json;

use super::{LIBRARIES, LICENCES, MODULES, STYLES, contents};
use crate::analysis::Sheet;
use crate::replay::Replay;

/// What `--html` writes.
#[derive(Clone, Copy, Debug)]
pub struct HtmlReport<'a> {
    /// Replays that are played to their ends, each with the name of its cluster.
    pub plans: &'a [(&'a str, &'a Replay)],
    /// How far endless series are expanded.
    pub until: Time,
    /// Figures to show beside the timelines.
    pub sheets: &'a [Sheet],
}

impl HtmlReport<'_> {
    /// Writes the file. Users' text is in it only as compressed data, so it cannot become markup.
    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        // Modules that are data URLs have no place that `./` could start from.
        let modules = MODULES.iter().map(|(name, text)| {
            let text = BASE64_STANDARD.encode(text.replace("from \"./", "from \"page/"));
            (format!("page/{name}"), format!("data:text/javascript;charset=utf-8;base64,{text}"))
        });
        let imports = json!({ "imports": modules.collect::<BTreeMap<_, _>>() }).to_string();
        let [libraries, licences, styles] = [LIBRARIES, LICENCES, STYLES]
            .map(|files| files.iter().map(|(_, text)| *text).collect::<String>());
        let nonce = crate::server::digest(imports.as_bytes());
        write!(
            out,
            r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'">
<title>resplan</title>
<style nonce="{nonce}">{styles}</style>
<script nonce="{nonce}">/* uPlot: {licences} */{libraries}</script>
<script nonce="{nonce}" type="importmap">{imports}</script>
<script nonce="{nonce}" type="module">import "page/main.js";</script>
"#
        )?;
        let names: Vec<_> = self.plans.iter().map(|(name, _)| name).collect();
        let cover = json!({ "plans": names, "sheets": self.sheets });
        embed("report", out, |data| Ok(serde_json::to_writer(data, &cover)?))?;
        for (index, (_, replay)) in self.plans.iter().enumerate() {
            embed(&format!("plan-{index}"), out, |data| contents::write_plan(replay, data))?;
            embed(&format!("details-{index}"), out, |data| {
                contents::write_details(replay, self.until, data)
            })?;
        }
        writeln!(out, "<body>\n<noscript>This report needs JavaScript.</noscript>")?;
        out.flush()
    }
}

fn embed(
    id: &str,
    out: &mut impl Write,
    write: impl FnOnce(&mut Vec<u8>) -> io::Result<()>,
) -> io::Result<()> {
    let mut data = Vec::new();
    write(&mut data)?;
    let text = BASE64_STANDARD.encode(compress_to_vec_zlib(&data, 2));
    writeln!(out, r#"<script type="application/zlib" id="{id}">{text}</script>"#)
}
