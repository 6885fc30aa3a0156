//! What a cluster still lacks before resplan can keep its promises there.

use std::collections::BTreeMap;

use resplan_store::{Queue, listed};

use super::mutation::Mutation;
use super::proposal::propose;
use super::queues::properties;
use super::{
    Config, DEFAULT_LABEL_KEY, Error, Inventory, Label, PREFIX, QueuePath, Queues, ResourceManager,
    partition_in_words, partition_of,
};

const STORE: &str = "yarn.scheduler.configuration.store.class";
const CALCULATOR: &str = "resource-calculator";
const DOMINANT: &str = "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator";
/// What YARN's 32-bit floats may lose of a percentage.
const ROUNDING: f64 = 0.001;

/// One thing that is lacking. Each step is a sentence or a `curl` command.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// What is wrong, and what follows from it.
    pub problem: String,
    /// Whether promises can be kept all the same.
    pub is_advice: bool,
    /// How to put it right.
    pub set: Vec<String>,
    /// How to go back.
    pub undo: Vec<String>,
}

impl Finding {
    pub(super) fn new(problem: impl ToString, set: impl Into<String>) -> Self {
        let (problem, set) = (problem.to_string(), vec![set.into()]);
        Self { problem, is_advice: false, set, undo: Vec::new() }
    }

    fn advice(self) -> Self {
        Self { is_advice: true, ..self }
    }
}

/// Why a plan queue cannot hold what its queue of the plan may book.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Obstacle {
    /// There is no such queue.
    #[error("YARN has no queue `{0}`")]
    Missing(QueuePath),
    /// It is a leaf, or has children that are not resplan's.
    #[error("`{0}` is in use for other work: a plan queue has only `{leaf}` and reservations under it", leaf = .0.leaf(None))]
    Taken(QueuePath),
    /// Its children would have to be absolute too.
    #[error("`{0}` has an absolute capacity, so YARN takes no percentages under it")]
    Absolute(QueuePath),
    /// Reservations on unlabelled nodes would inherit a label.
    #[error("`{0}` passes a default label down, which would misdirect work on unlabelled nodes")]
    DefaultLabel(String),
    /// It has a smaller percentage of a partition than the cluster file says.
    #[error("`{0}` has {2:.4}% of {part}, and the cluster file would book {3}%", part = partition_in_words(.1))]
    TooSmall(QueuePath, Label, f64, f64),
}

/// What keeps the follower from using the plan queue at all.
pub(super) fn unfit(path: &QueuePath, queues: &Queues) -> Option<Obstacle> {
    let Some(live) = queues.live.get(path.as_str()) else {
        return Some(Obstacle::Missing(path.clone()));
    };
    let is_own = |child: &String| path.read_leaf(child).is_some();
    if !live.children.contains(&path.leaf(None)) || !live.children.iter().all(is_own) {
        return Some(Obstacle::Taken(path.clone()));
    }
    let is_legacy = queues.setting("", "legacy-queue-mode.enabled") != Some("false");
    (live.mode == "absolute" && is_legacy).then(|| Obstacle::Absolute(path.clone()))
}

/// Why YARN could not enforce what `queue` may book, if it could not.
pub fn obstacle(
    queue: &Queue,
    path: &QueuePath,
    queues: &Queues,
    inventory: &Inventory,
) -> Option<Obstacle> {
    let mut defaults = queues.upwards(path.as_str(), DEFAULT_LABEL_KEY);
    let nearest = defaults.find_map(|(path, label)| Some((path, label?)));
    let labelled = nearest.filter(|(_, label)| !label.trim().is_empty());
    let wanted = wanted(queue, inventory);
    let misdirects = labelled.filter(|_| wanted.contains_key(""));
    let too_small = || {
        let live = queues.live.get(path.as_str())?;
        wanted.iter().find_map(|(label, &wanted)| {
            let has = live.capacities.get(label).map_or(0.0, |capacity| capacity.absolute);
            (has + ROUNDING < wanted)
                .then(|| Obstacle::TooSmall(path.clone(), label.clone(), has, wanted))
        })
    };
    let misdirects = misdirects.map(|(path, _)| Obstacle::DefaultLabel(path.to_owned()));
    unfit(path, queues).or(misdirects).or_else(too_small)
}

/// The percentage that `queue` may book of each partition that has nodes.
fn wanted(queue: &Queue, inventory: &Inventory) -> BTreeMap<Label, f64> {
    let labels = inventory.labels.keys().cloned().chain([Label::default()]);
    let share = |label: Label| {
        let partition = partition_of(&label)?;
        inventory.running().find(|(_, kind)| kind.labels == partition)?;
        Some((label, queue.share(&partition)?.as_f64())).filter(|(_, share)| *share > 0.0)
    };
    labels.filter_map(share).collect()
}

/// Reads the active ResourceManager, changes nothing, and says what it lacks for `plan`'s queues.
pub fn check(
    manager: &ResourceManager,
    config: &Config,
    plan: &[Queue],
) -> Result<Vec<Finding>, Error> {
    let (inventory, live) = (Inventory::read(manager)?, Queues::read_live(manager)?);
    let (site, stored) = (manager.read("conf"), live.clone().with_settings(manager));
    let is_denied = |error: &Error| matches!(error, Error::Refused(_, status, _) if [401, 403].contains(&status.as_u16()));
    if let Some(error) =
        site.as_ref().err().into_iter().chain(stored.as_ref().err()).find(|it| is_denied(it))
    {
        let user = &config.user;
        let problem = format!("`{user}` may not administer the cluster ({error})");
        let set = format!(
            "Add `{user}` to yarn.admin.acl in yarn-site.xml, and run `yarn rmadmin -refreshAdminAcls`. Then check again."
        );
        let undo = vec![format!("Take `{user}` out again, and refresh.")];
        return Ok(vec![Finding { undo, ..Finding::new(problem, set) }]);
    }
    let site = Site(properties(&site?, "properties", "key"));
    let mut findings = site.findings(&live);
    findings.extend(inventory.left_out.iter().map(|why| {
        Finding::new(format!("resplan leaves out {why}"), "Give it another name.").advice()
    }));
    let queues = match stored {
        Ok(queues) => queues,
        // The rest can be told, and set, only once the store is mutable.
        Err(_) if site.get(STORE) == "file" || live.live.is_empty() => return Ok(findings),
        Err(error) => return Err(error),
    };
    findings.extend(calculator(manager, &queues, &inventory));
    findings.extend(unpreemptable(manager, &queues));
    let mut has_proposed = false;
    for queue in plan {
        let Some(path) = config.plan_queues.get(&queue.name) else { continue };
        let Some(obstacle) = obstacle(queue, path, &queues, &inventory) else {
            findings.extend(open_to_all(path, &queues, &site));
            continue;
        };
        findings.push(match obstacle {
            Obstacle::Missing(_) if !std::mem::replace(&mut has_proposed, true) => {
                let wanted = wanted(queue, &inventory);
                match propose(path, &wanted, config, &queues) {
                    Ok((set, undo)) => {
                        let curl = |it: &Mutation| it.call(manager).as_curl();
                        let wait = format!("Wait until `{path}` is STOPPED.");
                        let undo =
                            vec!["Stop resplan.".into(), curl(&undo[0]), wait, curl(&undo[1])];
                        Finding { undo, ..Finding::new(obstacle, curl(&set)) }
                    }
                    Err(advice) => Finding::new(obstacle, advice),
                }
            }
            _ => Finding::new(&obstacle, remedy(&obstacle, queue)),
        });
    }
    Ok(findings)
}

fn remedy(obstacle: &Obstacle, Queue { name, .. }: &Queue) -> String {
    match obstacle {
        Obstacle::Missing(_) => "Check again when the plan queue above has been added.".into(),
        Obstacle::Taken(path) => format!(
            "Leave it to its jobs: give `{name}` a new name under `plan_queues`, such as `{path}-booked`, and check again."
        ),
        Obstacle::Absolute(_) => format!("Set {PREFIX}legacy-queue-mode.enabled to false."),
        Obstacle::DefaultLabel(path) => {
            format!("Move {DEFAULT_LABEL_KEY} from `{path}` to the leaves that need it.")
        }
        Obstacle::TooSmall(..) => {
            format!("Lower the `capacity` of `{name}` in the cluster file, or raise it in YARN.")
        }
    }
}

/// The ResourceManager's own settings.
struct Site(BTreeMap<String, String>);

impl Site {
    fn get(&self, key: &str) -> &str {
        self.0.get(key).map_or("", |value| value.trim())
    }

    fn is_on(&self, key: &str) -> bool {
        self.get(key).eq_ignore_ascii_case("true")
    }

    fn change(&self, problem: &str, key: &str, value: &str) -> Finding {
        let step = |value| {
            format!("Set {key} to `{value}` in yarn-site.xml, and restart the ResourceManager.")
        };
        Finding { undo: vec![step(self.get(key))], ..Finding::new(problem, step(value)) }
    }

    fn findings(&self, queues: &Queues) -> Vec<Finding> {
        let mut findings = Vec::new();
        if queues.live.is_empty() {
            let class = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler";
            let problem = "the scheduler is not the CapacityScheduler";
            findings.push(self.change(problem, "yarn.resourcemanager.scheduler.class", class));
        }
        if self.get(STORE) == "file" {
            let problem = "queues cannot be changed while the cluster runs";
            let is_paired = self.is_on("yarn.resourcemanager.ha.enabled");
            let mut finding = self.change(problem, STORE, if is_paired { "zk" } else { "leveldb" });
            finding.set.push("From then on capacity-scheduler.xml is read only once, and `yarn schedulerconf` takes the place of `rmadmin -refreshQueues`. Then check again, for the queues.".into());
            finding
                .undo
                .insert(0, "Copy what has changed since into capacity-scheduler.xml.".into());
            findings.push(finding);
        } else if self.get(STORE) == "memory" {
            let problem =
                "a restart of the ResourceManager loses every queue that is not in its file";
            findings.push(self.change(problem, STORE, "leveldb").advice());
        }
        let preemption = "yarn.resourcemanager.scheduler.monitor.enable";
        if !self.is_on(preemption) {
            let problem = "preemption is off, so a reservation would wait for other work to end";
            findings.push(self.change(problem, preemption, "true"));
        }
        let own_planner = "yarn.resourcemanager.reservation-system.enable";
        if self.is_on(own_planner) {
            let problem =
                "YARN's own reservation system is on, and resplan does not see what it books";
            findings.push(self.change(problem, own_planner, "false").advice());
        }
        findings
    }
}

fn calculator(
    manager: &ResourceManager,
    queues: &Queues,
    inventory: &Inventory,
) -> Option<Finding> {
    let old = queues.setting("", CALCULATOR).unwrap_or_default();
    if old.trim() == DOMINANT {
        return None;
    }
    let set_to = |value: &str| {
        let global = [(format!("{PREFIX}{CALCULATOR}"), value.to_owned())].into();
        let restart = "Restart the ResourceManager.".to_owned();
        vec![Mutation { global, ..Mutation::default() }.call(manager).as_curl(), restart]
    };
    let has_more = inventory.running().any(|(_, kind)| kind.resources.iter().count() > 2);
    let problem = "the scheduler counts memory alone, so it guarantees no cores and no GPUs".into();
    Some(Finding { problem, is_advice: !has_more, set: set_to(DOMINANT), undo: set_to(old) })
}

fn unpreemptable(manager: &ResourceManager, queues: &Queues) -> Option<Finding> {
    const KEY: &str = "disable_preemption";
    let is_set = |path: &&String| {
        queues.setting(path, KEY).is_some_and(|value| value.trim().eq_ignore_ascii_case("true"))
    };
    let paths: Vec<_> = queues.live.keys().filter(is_set).collect();
    let set_to = |value| {
        let mut mutation = Mutation::default();
        paths.iter().for_each(|path| mutation.set(path, KEY, value));
        vec![mutation.call(manager).as_curl()]
    };
    let names = listed(&Vec::from_iter(paths.iter().map(|path| format!("`{path}`"))));
    let problem = format!(
        "work in {names} is never preempted, so it keeps reserved room that it has borrowed, up to its maximum-capacity"
    );
    (!paths.is_empty()).then(|| Finding {
        problem,
        is_advice: true,
        set: set_to("false"),
        undo: set_to("true"),
    })
}

fn open_to_all(path: &QueuePath, queues: &Queues, site: &Site) -> Option<Finding> {
    let problem = format!("anyone may submit to another's reservation under `{path}`");
    if !site.is_on("yarn.acl.enable") {
        return Some(site.change(&problem, "yarn.acl.enable", "true").advice());
    }
    let mut acls = queues.upwards(path.as_str(), "acl_submit_applications");
    let (open, _) =
        acls.find(|(path, acl)| acl.map_or(*path == "root", |acl| acl.trim() == "*"))?;
    let set = format!(
        "Give acl_submit_applications to the leaves under `{open}`, and set it to one space on `{open}` itself."
    );
    let undo = vec![format!("Set it to `*` on `{open}`.")];
    Some(Finding { undo, ..Finding::new(problem, set) }.advice())
}
