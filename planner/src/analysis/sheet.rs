//! A table of figures that reads the same in a terminal and in a report.

use comfy_table::{CellAlignment, Table, presets};
use serde::Serialize;

/// Rows of text: a name, and then figures.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Sheet {
    /// What it shows.
    pub title: String,
    /// The heading of each column.
    pub columns: Vec<String>,
    /// The cells.
    pub rows: Vec<Vec<String>>,
    /// Sentences that say how to read it.
    pub notes: Vec<String>,
}

impl Sheet {
    /// The heading and the rows, lined up for a terminal.
    pub fn table(&self) -> String {
        let mut table = Table::new();
        table.load_preset(presets::NOTHING).set_header(&self.columns).add_rows(&self.rows);
        table.column_iter_mut().skip(1).for_each(|it| it.set_cell_alignment(CellAlignment::Right));
        table.trim_fmt()
    }
}
