//! A refusal as a sentence for a person.

use chrono_tz::Tz;
use resplan_store::{Definition, Interpreter, Quantity, counted, limits, listed};

use super::{Cause, Obstacle, Refusal, Shortage};

impl Refusal {
    /// Says why `definition` was refused, with times in `zone`. It names the [`blockers`](Self::blockers).
    pub fn reason(&self, definition: &Definition, zone: Option<Tz>) -> String {
        let (labels, stage) = (&self.labels, definition.stages.get(self.stage));
        let (subject, queue) =
            (self.subject(definition), definition.queue.as_deref().unwrap_or_default());
        let of_labels = if labels.is_all() { String::new() } else { format!(" of `{labels}`") };
        let place = match (stage.is_some_and(|stage| stage.same_partition), labels.is_all()) {
            (true, _) => format!(" in one partition{of_labels}"),
            (false, true) => String::new(),
            (false, false) => format!(" on `{labels}`"),
        };
        let problem = match &self.obstacle {
            Obstacle::WindowTooShort { window, .. } if window.is_empty() => {
                format!(
                    "nothing is left of the window, which ends at {}",
                    window.end.in_words(zone)
                )
            }
            Obstacle::WindowTooShort { window, needed } => {
                let takes = match stage.filter(|stage| stage.duration < *needed) {
                    None => format!("takes {needed}"),
                    Some(_) if self.is_followed(definition) => {
                        format!("and the stages after it take at least {needed}")
                    }
                    Some(_) => format!("takes at least {needed} in waves"),
                };
                let nodes = match self.cause {
                    Cause::Policy => {
                        format!(" on the nodes{of_labels} that queue `{queue}` may book")
                    }
                    _ => String::new(),
                };
                let (when, length) = (window.in_words(zone), window.length());
                format!("{subject} {takes}{nodes}, but the window {when} lasts only {length}")
            }
            Obstacle::TooManyBlocks => format!(
                "{subject} would run in so many waves that the request passes the limit of {} blocks; ask for fewer and longer containers",
                limits::BLOCKS
            ),
            Obstacle::NoNodes => format!("{subject} needs `{labels}`, which no node matches"),
            Obstacle::ContainerTooLarge { size, lacking } => {
                let has = match lacking {
                    None => "all of that".into(),
                    Some((resource, 0)) => format!("any {resource}"),
                    Some((resource, amount)) => {
                        format!("more than {} {resource}", Quantity { resource, amount: *amount })
                    }
                };
                format!(
                    "{subject} needs containers of {{{size}}}, but no node{of_labels} has {has}"
                )
            }
            Obstacle::GangTooLarge { gang, size, most, nodes } => format!(
                "{subject} needs {gang} containers of {{{size}}} at once{place}, but even with nothing booked there is room for only {most}, on {}",
                counted(nodes, "node")
            ),
            Obstacle::Closed { queue, most: 0 } => {
                format!(
                    "queue `{queue}` has no share of any node{of_labels} that {subject} could run on"
                )
            }
            Obstacle::Closed { queue, most } => format!(
                "{subject} needs {} containers at once{place}, but the nodes there that queue `{queue}` may book hold only {most}",
                stage.map_or(0, |stage| stage.gang)
            ),
            Obstacle::Shortage(shortage) => {
                let has_rivals =
                    definition.interpreter == Interpreter::All && definition.stages.len() > 1;
                let beside =
                    if has_rivals && shortage.blockers.is_empty() && shortage.nodes_away == 0 {
                        " beside the other stages"
                    } else {
                        ""
                    };
                shortage.words(&subject, &(place + beside), self.cause, zone)
            }
        };
        let is_choice = definition.interpreter == Interpreter::Any && definition.stages.len() > 1;
        if is_choice { format!("no alternative fits: {problem}") } else { problem }
    }

    fn subject(&self, definition: &Definition) -> String {
        match definition.stages.get(self.stage).and_then(|stage| stage.name.as_ref()) {
            _ if definition.stages.len() == 1 => "it".into(),
            Some(name) => format!("stage `{name}`"),
            None => format!("stage {}", self.stage),
        }
    }

    /// Whether other stages wait for the one that found no place.
    fn is_followed(&self, definition: &Definition) -> bool {
        let name = definition.stages.get(self.stage).and_then(|stage| stage.name.as_ref());
        match definition.interpreter {
            Interpreter::Order | Interpreter::OrderNoGap => {
                self.stage + 1 < definition.stages.len()
            }
            _ => definition
                .stages
                .iter()
                .flat_map(|stage| &stage.after)
                .any(|before| Some(before) == name),
        }
    }

    /// The reservations most in the way. A server takes out those that the caller may not see.
    pub fn blockers(&self) -> &[super::Blocker] {
        match &self.obstacle {
            Obstacle::Shortage(shortage) => &shortage.blockers,
            _ => &[],
        }
    }

    /// Forgets the blockers that are not `visible`.
    pub fn hide_blockers(&mut self, visible: impl FnMut(&super::Blocker) -> bool) {
        if let Obstacle::Shortage(shortage) = &mut self.obstacle {
            shortage.blockers.retain(visible);
        }
    }
}

impl Shortage {
    fn words(&self, subject: &str, place: &str, cause: Cause, zone: Option<Tz>) -> String {
        let needs = match self.placed {
            0 => format!("{subject} needs {}{place}", counted(self.needed, "container")),
            placed => format!(
                "{subject} fits {} in waves{place} and needs {} more",
                counted(placed, "container"),
                self.needed
            ),
        };
        let holder = match (&self.limit, cause) {
            (Some(limit), _) => format!("{limit} leaves"),
            (None, Cause::NeverFits) => "even the empty cluster has".into(),
            (None, _) => "there is".into(),
        };
        let during = self.during.in_words(zone);
        let mut text = match self.room {
            0 => format!("{needs}, but {holder} no room; {during}"),
            room => format!("{needs}, but {holder} room for {room} at most; {during}"),
        };
        text += &match &self.missing {
            Some((resource, amount)) => {
                format!(" it is short by {} {resource}", Quantity { resource, amount: *amount })
            }
            None if self.limit.is_none() => {
                " what is free lies in pieces too small for such containers".into()
            }
            None => " it comes closest".into(),
        };
        if self.nodes_away > 0 {
            text += &format!(", with {} away", counted(self.nodes_away, "node"));
        }
        if self.away_in_turn {
            text += " in turn, and a container needs one that stays up";
        }
        let mut names = Vec::new();
        for name in self.blockers.iter().map(|blocker| format!("`{}`", blocker.name)) {
            // Several occurrences of one series may be in the way.
            if !names.contains(&name) {
                names.push(name);
            }
        }
        if !names.is_empty() {
            text += &format!("; most in the way: {}", listed(&names));
        }
        text
    }
}
