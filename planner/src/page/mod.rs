//! The web page: its files, which are part of the binary, and reports that carry them along.

mod contents;
mod report;

pub use report::HtmlReport;

/// The page that the server gives out.
pub(crate) const INDEX: &str = include_str!("../../web/index.html");

macro_rules! files {
    ($($path:literal)*) => { &[$(($path, include_str!(concat!("../../web/", $path)))),*] };
}

const MODULES: &[(&str, &str)] = files! {
    "booking.js" "chart.js" "details.js" "dom.js" "exports.js" "expression.js" "format.js"
    "gantt.js" "gestures.js" "legend.js" "main.js" "marks.js" "offers.js" "refusals.js" "report.js"
    "report-gantt.js" "report-timeline.js" "server.js" "shell.js" "sign-in.js" "state.js"
    "summary.js" "timeline.js" "toolbar.js"
};
const LIBRARIES: &[(&str, &str)] = files!("vendor/uplot/dist/uPlot.iife.min.js");
const LICENCES: &[(&str, &str)] = files!("vendor/uplot/LICENSE");
const STYLES: &[(&str, &str)] =
    files!("vendor/uplot/dist/uPlot.min.css" "base.css" "controls.css" "views.css" "timeline.css");

/// The media type and the text of the file at `path`, which [`INDEX`] or a module refers to.
pub(crate) fn file(path: &str) -> Option<(&'static str, &'static str)> {
    let script = "text/javascript; charset=utf-8";
    let kinds = [(script, MODULES), (script, LIBRARIES), ("text/css; charset=utf-8", STYLES)];
    kinds.into_iter().find_map(|(kind, files)| {
        files.iter().find(|(name, _)| *name == path).map(|(_, text)| (kind, *text))
    })
}
