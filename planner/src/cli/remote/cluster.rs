//! `resplan nodes`, `resplan labels` and `resplan outages`.

use std::collections::BTreeMap;
use std::process::ExitCode;

use resplan::api::{self, Consequences, Page, Typed};
use resplan::client::{Call, ClientError};
use resplan::input::split_amounts;
use resplan_store::Invalid;
use ureq::http::Method;

use super::{Session, print};
use crate::cli::Failure;

#[derive(clap::Args)]
struct Resolve {
    /// Go ahead even if that evicts reservations
    #[arg(long)]
    force: bool,
    /// Say what would happen, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Resolve {
    /// For a change that cannot evict.
    const PLAIN: Self = Self { force: false, dry_run: false };

    /// Makes a change, and prints that it is `done` and what it did to reservations.
    fn change(&self, call: Call, done: &str, session: &Session) -> Result<ExitCode, Failure> {
        let call = call.flag("force", self.force).flag("dry_run", self.dry_run);
        let now = Some(session.status()?.now.0);
        let answer: Consequences = match session.client.send(&call) {
            Err(ClientError::Refused(_, problem)) if !problem.would_evict.is_empty() => {
                if session.json {
                    print::json([&problem])?;
                } else {
                    session.bookings("This would evict", &problem.would_evict, now)?;
                }
                return Err(Failure::Other(
                    "nothing was changed; --force goes ahead and evicts".into(),
                ));
            }
            answer => answer?,
        };
        if session.json {
            return print::json([answer]);
        }
        let id = answer.id.map(|id| format!(" {id}")).unwrap_or_default();
        let [done, moved, evicted] = match self.dry_run {
            true => ["This can be done", "It would move", "It would evict"],
            false => [done, "Moved", "Evicted"],
        };
        print::line(format!("{done}{id}."))?;
        session.bookings(moved, &answer.moved, None)?;
        session.bookings(evicted, &answer.evicted, now)?;
        Ok(ExitCode::SUCCESS)
    }
}

/// The amounts of `--resources` flags.
pub fn typed_amounts(flags: &[String]) -> Result<BTreeMap<String, Typed>, Invalid> {
    let typed = |(name, amount): (&str, &str)| (name.to_owned(), Typed::Text(amount.to_owned()));
    Ok(split_amounts(&flags.join(","))?.into_iter().map(typed).collect())
}

/// The labels in a list such as `gpu, ssd`.
pub fn label_names(list: &str) -> Vec<String> {
    list.split(',').map(str::trim).filter(|label| !label.is_empty()).map(str::to_owned).collect()
}

#[derive(clap::Args)]
pub struct Nodes {
    #[command(subcommand)]
    action: Option<NodeAction>,
}

#[derive(clap::Subcommand)]
enum NodeAction {
    /// List the nodes (the default)
    List {
        /// A label expression [default: every node]
        labels: Option<String>,
    },
    /// Add a node, or set its labels or resources
    #[command(visible_alias = "add")]
    Set {
        /// Its name
        name: String,
        /// All its labels, such as gpu,a100; '' for none
        #[arg(long, short, value_name = "LABELS")]
        labels: Option<String>,
        /// All its resources, such as memory=512G,vcores=96,gpu=8
        #[arg(long, short, value_name = "AMOUNTS", required_unless_present = "labels")]
        resources: Vec<String>,
        #[command(flatten)]
        resolve: Resolve,
    },
    /// Remove a node for good
    Remove {
        /// Its name
        name: String,
        #[command(flatten)]
        resolve: Resolve,
    },
}

pub fn nodes(Nodes { action }: Nodes, session: &Session) -> Result<ExitCode, Failure> {
    match action.unwrap_or(NodeAction::List { labels: None }) {
        NodeAction::List { labels } => {
            let page: Page<api::Node> =
                session.client.send(&Call::get("/v1/nodes").with("labels", labels))?;
            let header = ["name", "state", "labels", "resources", "heartbeat"];
            session.list(&page.items, "No nodes.", &header, |node| {
                let refused = node
                    .labels_refused
                    .as_ref()
                    .map(|why| format!(" (its labels are ignored: {why})"));
                vec![
                    node.name.clone(),
                    print::word(node.state),
                    node.labels.join(","),
                    print::amounts(&node.resources),
                    session.cell(node.last_heartbeat) + &refused.unwrap_or_default(),
                ]
            })
        }
        NodeAction::Set { name, labels, resources, resolve } => {
            let resources = Some(typed_amounts(&resources)?).filter(|amounts| !amounts.is_empty());
            let offer = api::NodeOffer { labels: labels.as_deref().map(label_names), resources };
            let call = Call::new(Method::PUT, "/v1/nodes").at(&name).body(&offer);
            resolve.change(call, &format!("Set node {name}"), session)
        }
        NodeAction::Remove { name, resolve } => {
            let call = Call::new(Method::DELETE, "/v1/nodes").at(&name);
            resolve.change(call, &format!("Removed node {name}"), session)
        }
    }
}

#[derive(clap::Args)]
pub struct Labels {
    #[command(subcommand)]
    action: Option<LabelAction>,
}

#[derive(clap::Subcommand)]
enum LabelAction {
    /// List the labels (the default)
    List,
    /// Add a label, or change what it means
    Add {
        /// Its name
        name: String,
        /// Let idle room on its nodes be lent to NO_LABEL work
        #[arg(long)]
        non_exclusive: bool,
    },
    /// Remove a label that no node, queue or reservation names
    Remove {
        /// Its name
        name: String,
    },
}

pub fn labels(Labels { action }: Labels, session: &Session) -> Result<ExitCode, Failure> {
    match action.unwrap_or(LabelAction::List) {
        LabelAction::List => {
            let page: Page<api::Label> = session.client.send(&Call::get("/v1/labels"))?;
            session.list(&page.items, "No labels.", &["name", "nodes", "exclusive"], |label| {
                let exclusive = if label.exclusive { "yes" } else { "no" };
                vec![label.name.clone(), label.nodes.to_string(), exclusive.to_owned()]
            })
        }
        LabelAction::Add { name, non_exclusive } => {
            let meaning = api::LabelMeaning { exclusive: Some(!non_exclusive) };
            let call = Call::new(Method::PUT, "/v1/labels").at(&name).body(&meaning);
            Resolve::PLAIN.change(call, &format!("Added label {name}"), session)
        }
        LabelAction::Remove { name } => {
            let call = Call::new(Method::DELETE, "/v1/labels").at(&name);
            Resolve::PLAIN.change(call, &format!("Removed label {name}"), session)
        }
    }
}

#[derive(clap::Args)]
pub struct Outages {
    #[command(subcommand)]
    action: Option<OutageAction>,
}

#[derive(clap::Subcommand)]
enum OutageAction {
    /// List the outages (the default)
    List,
    /// Announce that nodes will be away
    Add {
        /// Names of nodes, or of counted groups of the cluster file
        #[arg(required = true, value_delimiter = ',')]
        nodes: Vec<String>,
        /// When they go [default: now]
        #[arg(long, value_name = "TIME")]
        from: Option<String>,
        /// When they are back [default: not until the outage is removed]
        #[arg(long, value_name = "TIME")]
        until: Option<String>,
        #[command(flatten)]
        resolve: Resolve,
    },
    /// Call off an outage
    Remove {
        /// Its id
        id: u64,
    },
}

pub fn outages(Outages { action }: Outages, session: &Session) -> Result<ExitCode, Failure> {
    match action.unwrap_or(OutageAction::List) {
        OutageAction::List => {
            let page: Page<api::Outage> = session.client.send(&Call::get("/v1/outages"))?;
            session.list(
                &page.items,
                "No outages.",
                &["id", &session.heading("from"), "until", "nodes"],
                |outage| {
                    let until = outage
                        .until
                        .map_or("further notice".to_owned(), |until| session.cell(until));
                    vec![
                        outage.id.to_string(),
                        session.cell(outage.from),
                        until,
                        outage.nodes.join(","),
                    ]
                },
            )
        }
        OutageAction::Add { nodes, from, until, resolve } => {
            let outage = api::NewOutage {
                nodes,
                from: from.map(Typed::Text),
                until: until.map(Typed::Text),
            };
            resolve.change(
                Call::new(Method::POST, "/v1/outages").body(&outage),
                "Announced outage",
                session,
            )
        }
        OutageAction::Remove { id } => {
            let call = Call::new(Method::DELETE, "/v1/outages").at(id);
            Resolve::PLAIN.change(call, &format!("Called off outage {id}"), session)
        }
    }
}
