//! The largest files that are read. [`resplan_store::limits`] bounds what they describe.

/// Bytes in a file.
pub const FILE_BYTES: u64 = 1 << 30;
/// Bytes in a TOML file, which unlike the other formats is parsed whole.
pub const TOML_BYTES: usize = 64 << 20;
/// Tokens in a TOML file, spaces aside. The parser takes up to a few hundred bytes for each.
pub const TOML_TOKENS: usize = 10_000_000;
/// Bytes that the YAML parser may read before it yields a value.
pub const YAML_LOOKAHEAD_BYTES: usize = 4 << 20;
/// Lists and tables inside one another.
pub const NESTING: usize = 32;
/// Values in one JSON or YAML request.
pub const REQUEST_VALUES: usize = 2_000_000;
/// How many times its own size a YAML file may grow by through aliases.
pub const ALIAS_GROWTH: usize = 100;
/// Nodes named by all outages together, with groups written out.
pub const OUTAGE_NODES: usize = 5_000_000;
