//! The queues of a `capacity-scheduler.xml`, as queues of a plan.

mod capacity;
mod file;

use std::collections::{BTreeMap, BTreeSet};

use capacity::Slice;
use file::{File, fault};
use resplan_store::{
    Access, Duration, Invalid, LabelExpression, Name, OnExpiry, Percent, Percentages, Queue,
    check_label, check_name, limits,
};

use super::{DEFAULT_LABEL_KEY, Label};

const ACCESS_KEY: &str = "accessible-node-labels";
const DEEPEST: usize = 32;
/// Settings that have no bearing on who can count on what.
const IMMATERIAL: [&str; 5] = [
    "node-locality-delay",
    "rack-locality-additional-delay",
    "show-reservations-as-queues",
    "per-node-heartbeat",
    "schedule-asynchronously",
];

/// What came of a file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Imported {
    /// One for each leaf, by its own name or, if another has that too, by its path below the root.
    pub queues: Vec<Queue>,
    /// What was assumed, and what could not be carried over.
    pub notes: Vec<String>,
}

/// A queue of the file, with what it has from those above it.
#[derive(Clone)]
struct Branch {
    path: String,
    /// The partitions that it may use.
    slices: BTreeMap<Label, Slice>,
    may_use_any_label: bool,
    default_label: Label,
    submitters: Vec<Name>,
    is_stopped: bool,
}

struct Importer {
    file: File,
    paths: BTreeSet<String>,
    leaves: Vec<Branch>,
    notes: Vec<String>,
}

/// Reads the text of a `capacity-scheduler.xml`.
pub fn import(xml: &str) -> Result<Imported, Invalid> {
    let file = File::parse(xml)?;
    if file.list("root", "queues").is_none_or(|queues| queues.is_empty()) {
        return Err(fault("root", "queues", "is missing, so the file has no queues"));
    }
    let root = Branch {
        path: "root".into(),
        slices: labels(&file)?.into_iter().map(|label| (label, Slice::ROOT)).collect(),
        may_use_any_label: true,
        default_label: Label::default(),
        submitters: Vec::from_iter(
            file.get("root", "acl_submit_applications").map_or(Some("*".into()), |_| None),
        ),
        is_stopped: false,
    };
    let mut importer = Importer { file, paths: BTreeSet::new(), leaves: vec![], notes: vec![] };
    importer.walk(root, 0)?;

    let leaves = std::mem::take(&mut importer.leaves);
    let is_reservable =
        |leaf: &Branch| importer.file.read(&leaf.path, "reservable", "true or false", boolean);
    let reservable = leaves.iter().map(is_reservable).collect::<Result<Vec<_>, _>>()?;
    let mut queues = Vec::new();
    for (leaf, own) in leaves.iter().zip(&reservable) {
        let short = |leaf: &Branch| Name::new(leaf.path.rsplit('.').next().unwrap_or_default());
        let is_unique = leaves.iter().filter(|other| short(other) == short(leaf)).count() == 1;
        let name = if is_unique { short(leaf) } else { leaf.path["root.".len()..].into() };
        let mut queue = importer.queue(name, leaf)?;
        let is_passed_over = *own != Some(true) && reservable.contains(&Some(true));
        if leaf.is_stopped || is_passed_over {
            let why = if leaf.is_stopped { "stopped" } else { "not reservable" };
            importer.notes.push(format!("{} is {why}, so only admins may book in it", leaf.path));
            queue.access.submit.clear();
        }
        queues.push(queue);
    }
    importer.name_the_rest();
    Ok(Imported { queues, notes: importer.notes })
}

/// Every label that the file names, and the empty one.
fn labels(file: &File) -> Result<BTreeSet<Label>, Invalid> {
    let mut labels = BTreeSet::from([Label::default()]);
    for key in file.keys() {
        let Some((path, setting)) = key.rsplit_once('.') else { continue };
        let named = match path.split_once(&format!(".{ACCESS_KEY}.")) {
            Some((_, label)) => vec![label.to_owned()],
            None if [ACCESS_KEY, DEFAULT_LABEL_KEY].contains(&setting) => {
                file.list(path, setting).unwrap_or_default()
            }
            None => continue,
        };
        for label in named.iter().filter(|label| !matches!(label.as_str(), "" | "*")) {
            check_label(label).map_err(|invalid| fault(path, setting, invalid.problem))?;
            labels.insert(label.into());
        }
        if labels.len() >= limits::QUEUE_KEYS {
            let problem =
                format!("the labels are more than the limit of {}", limits::QUEUE_KEYS - 2);
            return Err(fault(path, setting, problem));
        }
    }
    Ok(labels)
}

fn boolean(text: &str) -> Option<bool> {
    text.to_lowercase().parse().ok()
}

/// Reads `user1,user2 group1,group2`.
fn members(acl: &str) -> Vec<Name> {
    if acl.trim() == "*" {
        return vec!["*".into()];
    }
    let (users, groups) = acl.split_once(' ').unwrap_or((acl, ""));
    let names = |list: &str, mark: &str| -> Vec<Name> {
        let names = list.split(',').map(str::trim).filter(|name| !name.is_empty());
        names.map(|name| format!("{mark}{name}").into()).collect()
    };
    [names(users, ""), names(groups, "@")].concat()
}

/// Rounds down, so that shares still total at most 100, but not for the error of a float.
fn percent(fraction: f64) -> Percent {
    Percent::new((fraction * 1e6 + 1e-4).floor() / 1e4).unwrap_or(Percent::FULL)
}

fn expression(label: &str) -> Result<LabelExpression, Invalid> {
    if label.is_empty() { Ok(LabelExpression::no_label()) } else { label.parse() }
}

impl Importer {
    fn walk(&mut self, mut branch: Branch, depth: usize) -> Result<(), Invalid> {
        let (file, path) = (&self.file, branch.path.as_str());
        if let Some(label) = file.get(path, DEFAULT_LABEL_KEY) {
            branch.default_label = label.trim().into();
        }
        branch
            .submitters
            .extend(members(&file.get(path, "acl_submit_applications").unwrap_or_default()));
        branch.is_stopped |= file
            .get(path, "state")
            .is_some_and(|state| state.trim().eq_ignore_ascii_case("stopped"));
        let names = file.list(path, "queues").unwrap_or_default();
        if !self.paths.insert(path.to_owned()) {
            return Err(fault(path, "capacity", "its queue is listed twice"));
        }
        if depth > DEEPEST || self.leaves.len() + names.len() > limits::QUEUES {
            let limit = format!("the limit is {} leaves, {DEEPEST} deep", limits::QUEUES);
            return Err(fault(path, "queues", limit));
        }
        if names.is_empty() {
            self.leaves.push(branch);
            return Ok(());
        }
        let mut children = Vec::new();
        for name in &names {
            check_name(name).map_err(|invalid| fault(path, "queues", invalid.problem))?;
            children.push(self.child(&branch, name));
        }
        for (label, slice) in &branch.slices {
            let mut users: Vec<_> =
                children.iter_mut().filter(|it| it.slices.contains_key(label)).collect();
            let paths: Vec<_> = users.iter().map(|child| child.path.as_str()).collect();
            let slices = slice.divide(&self.file, label, &paths, &mut self.notes)?;
            for (child, slice) in users.iter_mut().zip(slices) {
                child.slices.insert(label.clone(), slice);
            }
        }
        children.into_iter().try_for_each(|child| self.walk(child, depth + 1))
    }

    fn child(&self, parent: &Branch, name: &str) -> Branch {
        let mut child = Branch { path: format!("{}.{name}", parent.path), ..parent.clone() };
        let listed = self.file.list(&child.path, ACCESS_KEY);
        if let Some(listed) = listed.filter(|listed| !listed.iter().any(|label| label == "*")) {
            child.slices.retain(|label, _| label.is_empty() || listed.iter().any(|it| it == label));
            child.may_use_any_label = false;
            if parent.may_use_any_label || child.slices.len() < parent.slices.len() {
                child.default_label = Label::default();
            }
        }
        child
    }

    fn queue(&mut self, name: Name, leaf: &Branch) -> Result<Queue, Invalid> {
        let (file, path) = (&self.file, leaf.path.as_str());
        check_name(&name).map_err(|invalid| fault(path, "capacity", invalid.problem))?;
        let mut queue = Queue { capacity: Vec::new(), ..Queue::unlimited(name) };
        for (label, slice) in &leaf.slices {
            queue.capacity.push((expression(label)?, percent(slice.guarantee)));
            let ceiling = Some(percent(slice.ceiling)).filter(|&ceiling| ceiling < Percent::FULL);
            queue.max_capacity.extend(Some(expression(label)?).zip(ceiling));
        }
        queue
            .capacity
            .extend(leaf.may_use_any_label.then(|| (LabelExpression::all(), Percent::ZERO)));
        let default_labels = expression(&leaf.default_label);
        queue.default_labels =
            Some(default_labels.map_err(|it| fault(path, DEFAULT_LABEL_KEY, it.problem))?);

        let policy = file.get(path, "reservation-policy").unwrap_or_default();
        let mut quota = |key| -> Result<Percentages, Invalid> {
            let read = |text: &str| Percent::new(text.parse().ok()?);
            let quota = file.read(path, key, "a percentage", read)?;
            let quota = quota.filter(|&it| it < Percent::FULL && !policy.contains("NoOverCommit"));
            if let Some(quota) = quota.filter(|quota| quota.as_f64() <= 1.0) {
                self.notes.push(format!("{path}.{key} is {quota}, as YARN reads it, although Hadoop's manual calls it a fraction"));
            }
            Ok(Vec::from_iter(quota.map(|quota| (LabelExpression::all(), quota))))
        };
        queue.user_peak = quota("instantaneous-max-capacity")?;
        queue.user_average = quota("average-capacity")?;
        let millis = |text: &str| {
            let allowed = 1..=limits::USER_WINDOW.millis();
            text.parse().ok().filter(|it| allowed.contains(it)).map(Duration::from_millis)
        };
        let what = format!("milliseconds, up to {}", limits::USER_WINDOW);
        let window = file.read(path, "reservation-window", &what, millis)?;
        queue.user_window = window.unwrap_or(queue.user_window);
        if file.read(path, "reservation-move-on-expiry", "true or false", boolean)? == Some(false) {
            queue.on_expiry = OnExpiry::Kill;
        }

        let acl = |verb| Some(members(&file.get(path, &format!("acl_{verb}_reservations"))?));
        let submit = acl("submit").unwrap_or_else(|| leaf.submitters.clone());
        let submit = if submit.contains(&"*".into()) { Access::default().submit } else { submit };
        let [list, administer] = ["list", "administer"].map(|verb| acl(verb).unwrap_or_default());
        queue.access = Access { submit, list, administer };
        Ok(queue)
    }

    /// Notes each setting that was not read, once, with the queues that have it.
    fn name_the_rest(&mut self) {
        let mut rest = BTreeMap::<_, Vec<_>>::new();
        for key in self.file.unread() {
            let cuts = key.rmatch_indices('.').map(|(at, _)| (&key[..at], &key[at + 1..]));
            let (path, setting) =
                { cuts }.find(|(path, _)| self.paths.contains(*path)).unwrap_or(("", key));
            let is_zero = setting.ends_with("capacity")
                && self
                    .file
                    .get(path, setting)
                    .is_some_and(|value| value.trim().parse() == Ok(0.0));
            let is_given =
                path == "root" && (setting == "capacity" || setting.starts_with(ACCESS_KEY));
            if !is_zero && !is_given && !IMMATERIAL.iter().any(|start| setting.starts_with(start)) {
                rest.entry(setting).or_default().extend(Some(path).filter(|path| !path.is_empty()));
            }
        }
        for (setting, paths) in rest {
            let whose =
                if paths.is_empty() { String::new() } else { format!(" of {}", paths.join(", ")) };
            self.notes.push(format!("not carried over: {setting}{whose}"));
        }
        if self.file.includes_others {
            self.notes.push("not carried over: the files that this one includes".into());
        }
    }
}
