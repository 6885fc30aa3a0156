//! What the server keeps in the journal as text. Every later release must read these forms.

use resplan_store::journal::{self, Journal, NodeKindRecord, Span};
use resplan_store::{Definition, Name, Time};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::api;
use crate::input::{self, InputError, RequestBody};
use crate::outcome::Utc;

/// The kind of the entries [`HEAD`] and [`CLUSTER_FILE`].
pub const SERVER: &str = "server";
/// The key of the [`Head`].
pub const HEAD: &str = "head";
/// The key of the [`ClusterFile`].
pub const CLUSTER_FILE: &str = "cluster-file";
/// The kind of a [`Token`], whose key is the digest of its secret.
pub const TOKEN: &str = "token";
/// The kind of a [`Node`].
pub const NODE: &str = "node";
/// The kind of a [`Label`].
pub const LABEL: &str = "label";
/// The kind of an [`Outage`], whose key is its id.
pub const OUTAGE: &str = "outage";

/// How far the server has counted. Every commit rewrites it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Head {
    /// The last id of a reservation.
    pub reservations: u64,
    /// The last number of an event.
    pub events: u64,
    /// The last id of an outage.
    pub outages: u64,
    /// The last id of a token.
    pub tokens: u64,
    /// Starts and ends before this time have had their events.
    pub announced_until: i64,
}

/// The cluster file as it was at the last start, so that the next can tell what was edited.
#[derive(Debug, Serialize, Deserialize)]
pub struct ClusterFile {
    /// What it described.
    pub toml: String,
    /// What its relative times counted from.
    pub read_at: i64,
    /// What they counted from in the outages that are older than its last edit.
    #[serde(default)]
    pub read_before: Vec<i64>,
}

impl ClusterFile {
    /// The file itself, in which every time is absolute.
    pub fn parse(&self) -> Result<input::ClusterFile, InputError> {
        let read_at = Time::from_millis(self.read_at).unwrap_or(Time::EPOCH);
        input::ClusterFile::parse("the stored cluster file", &self.toml, read_at)
    }
}

/// A machine.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Node {
    /// What it offers.
    pub kind: NodeKindRecord,
    /// Set once it has sent a heartbeat.
    pub reporting: Option<Reporting>,
}

/// How things stand with a node that sends heartbeats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reporting {
    /// Whether they name its labels.
    pub labels: bool,
    /// Whether they have stopped.
    pub silent: bool,
}

/// What a label means.
#[derive(Debug, Serialize, Deserialize)]
pub struct Label {
    /// See [`resplan_store::Label`].
    pub exclusive: bool,
}

/// A time when some nodes are away.
#[derive(Debug, Serialize, Deserialize)]
pub struct Outage {
    /// Their names.
    pub nodes: Vec<Name>,
    /// When.
    pub during: Span,
    /// When the server was told, unless that was by the cluster file.
    pub announced: Option<i64>,
}

/// Whom a token stands for.
#[derive(Debug, Serialize, Deserialize)]
pub struct Token {
    id: u64,
    user: String,
    role: api::Role,
    groups: Vec<String>,
    created: Utc,
}

impl From<&api::Token> for Token {
    fn from(token: &api::Token) -> Self {
        let api::Identity { user, role, groups } = token.holder.clone();
        Self { id: token.id, user, role, groups, created: token.created }
    }
}

impl From<Token> for api::Token {
    fn from(Token { id, user, role, groups, created }: Token) -> Self {
        Self { id, holder: api::Identity { user, role, groups }, created, token: None }
    }
}

/// Why a request was turned away.
#[derive(Debug, Serialize, Deserialize)]
pub struct Refusal {
    /// What kind of thing stood in the way.
    pub cause: String,
    /// The index of the stage that found no place.
    #[serde(default)]
    pub stage: usize,
    /// The user who asked.
    pub told_to: String,
    /// The sentence that they got, which names only reservations that they could see.
    pub reason: String,
    /// The same for its owner and whoever may list the queue, which names only the owner's in it.
    pub reason_for_queue: String,
    /// What would have been accepted.
    pub offers: Vec<Map<String, Value>>,
    /// For a series, the starts of the windows that had no room.
    pub clashes: Vec<i64>,
}

/// The text of a request.
pub fn request_text(definition: &Definition) -> serde_json::Result<String> {
    serde_json::to_string(&RequestBody::from(definition))
}

/// The inverse of [`request_text`].
pub fn definition(text: &str) -> Result<Definition, journal::Error> {
    let request = RequestBody::read_json(text.as_bytes(), None, Time::EPOCH);
    Ok(request.map_err(|error| error.invalid)?.definition)
}

/// The entries of one kind, by key.
pub fn entries<T: DeserializeOwned, C: FromIterator<(Name, T)>>(
    journal: &dyn Journal,
    kind: &str,
) -> Result<C, journal::Error> {
    let entries = journal.entries(kind, None)?.into_iter();
    entries.map(|(key, text)| Ok((key, serde_json::from_str(&text)?))).collect()
}

/// One entry.
pub fn entry<T: DeserializeOwned>(
    journal: &dyn Journal,
    kind: &str,
    key: &str,
) -> Result<Option<T>, journal::Error> {
    let found = journal.entries(kind, Some(key))?.pop();
    Ok(found.map(|(_, text)| serde_json::from_str(&text)).transpose()?)
}
