//! What the fields of a request mean.

use chrono_tz::Tz;
use resplan_store::{
    Definition, Duration, Interpreter, Invalid, LabelExpression, Name, Recurrence, Resources, Rule,
    Stage, Time,
};
use rustc_hash::FxHashMap;

use super::spelling::{Clock, parse_amount, parse_duration, parse_timezone, same_word};
use super::tree::{Field, InsideKey, Node, Value};

/// One request of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    /// What it asks for.
    pub definition: Definition,
    /// For replays: the clock moves here before it is placed.
    pub submitted: Option<Time>,
}

/// Reads requests, and lets them share their equal sizes and label expressions.
#[derive(Default)]
pub(super) struct RequestReader {
    sizes: FxHashMap<Vec<(Name, i64)>, Resources>,
    expressions: FxHashMap<Name, LabelExpression>,
    amounts: Vec<(Name, i64)>,
}

impl RequestReader {
    /// A relative `submitted` counts from `clock.now`; other relative times count from
    /// `submitted`, else from `start`.
    pub fn request(
        &mut self,
        node: &Node,
        clock: Clock,
        start: Time,
        default_name: impl FnOnce() -> Name,
    ) -> Result<Request, Invalid> {
        node.entries("a request")?;
        #[rustfmt::skip]
        let [
            name, user, queue, labels, submitted, arrival, deadline, stages, interpreter, movable,
            priority, timezone, repeat, skip, ends_before,
        ] = node.fields([
            "name", "user", "queue", "labels", "submitted", "arrival", "deadline", "stages",
            "interpreter", "movable", "priority", "timezone", "repeat", "skip", "ends_before",
        ])?;
        let timezone = timezone.optional(Node::timezone)?;
        let clock = Clock { zone: timezone.or(clock.zone), ..clock };
        let submitted = submitted.optional(|node| node.time(clock))?;
        let clock = Clock { now: submitted.unwrap_or(start), ..clock };
        let definition = Definition {
            name: name.optional(Node::name)?.unwrap_or_else(default_name),
            user: user.optional(Node::name)?.unwrap_or(Name::new_static(Definition::DEFAULT_USER)),
            queue: queue.optional(Node::name)?,
            labels: labels.optional(|node| self.expression(node))?,
            arrival: arrival.optional(|node| node.time(clock))?,
            deadline: deadline.required(|node| node.time(clock))?,
            interpreter: interpreter.optional(Node::interpreter)?.unwrap_or_default(),
            stages: stages.required(|node| node.each(|node| self.stage(node)))?,
            movable: movable.optional(Node::boolean)?.unwrap_or(true),
            priority: priority.optional(Node::whole)?.unwrap_or(0),
            repeat: recurrence([repeat, skip, ends_before], timezone, clock)?,
        };
        Ok(Request { definition, submitted })
    }

    fn stage(&mut self, node: &Node) -> Result<Stage, Invalid> {
        #[rustfmt::skip]
        let [containers, gang, duration, resources, labels, name, after, same_partition] = node.fields([
            "containers", "gang", "duration", "resources", "labels", "name", "after", "same_partition",
        ])?;
        let containers = containers.required(Node::whole)?;
        Ok(Stage {
            name: name.optional(Node::name)?,
            after: after.optional(|node| node.each(Node::name))?.unwrap_or_default().into(),
            containers,
            gang: gang.optional(Node::whole)?.unwrap_or(containers),
            duration: duration.required(Node::duration)?,
            resources: resources.required(|node| self.resources(node))?,
            labels: labels.optional(|node| self.expression(node))?,
            same_partition: same_partition.optional(Node::boolean)?.unwrap_or(false),
        })
    }

    pub fn resources(&mut self, node: &Node) -> Result<Resources, Invalid> {
        self.amounts.clear();
        for (resource, amount) in node.entries("a table of amounts by resource")? {
            self.amounts.push((Name::new(resource), amount.amount(resource).inside_key(resource)?));
        }
        if let Some(known) = self.sizes.get(&self.amounts) {
            return Ok(known.clone());
        }
        let resources = Resources::new(self.amounts.iter().cloned())?;
        self.sizes.insert(self.amounts.clone(), resources.clone());
        Ok(resources)
    }

    pub fn expression(&mut self, node: &Node) -> Result<LabelExpression, Invalid> {
        // A list could mean all of its labels or any of them.
        let text = node.text("a label expression such as `gpu && ssd` or `a100 || h100`")?;
        if let Some(known) = self.expressions.get(&*text) {
            return Ok(known.clone());
        }
        let expression: LabelExpression = text.parse()?;
        self.expressions.insert(Name::new(text), expression.clone());
        Ok(expression)
    }
}

fn recurrence(
    [repeat, skip, ends_before]: [Field; 3],
    timezone: Option<Tz>,
    clock: Clock,
) -> Result<Option<Box<Recurrence>>, Invalid> {
    let Some(rule) = repeat.optional(Node::rule)? else {
        let refuse = |_| Err::<(), _>(Invalid::new("is for a series, but there is no `repeat`"));
        return skip.optional(refuse).and(ends_before.optional(refuse)).map(|_| None);
    };
    let skip = skip.optional(|node| node.each(|node| node.time(clock)))?;
    let ends_before = ends_before.optional(|node| node.time(clock))?;
    let skip = skip.into_iter().flatten().collect();
    Ok(Some(Box::new(Recurrence { rule, timezone, skip, ends_before })))
}

impl Node<'_> {
    pub(super) fn time(&self, clock: Clock) -> Result<Time, Invalid> {
        clock.parse(&self.scalar("a time")?)
    }

    pub(super) fn duration(&self) -> Result<Duration, Invalid> {
        parse_duration(&self.scalar("a duration")?)
    }

    pub(super) fn timezone(&self) -> Result<Tz, Invalid> {
        parse_timezone(&self.text("the name of a time zone")?)
    }

    fn rule(&self) -> Result<Rule, Invalid> {
        let text = self.scalar("a rule such as `FREQ=DAILY`, or a period such as `6h`")?;
        let is_period = !text.contains('=') && text.contains(char::is_numeric);
        if is_period { Rule::every(parse_duration(&text)?) } else { text.parse() }
    }

    fn amount(&self, resource: &str) -> Result<i64, Invalid> {
        match self.value {
            Value::Integer(amount) => Ok(amount),
            _ => parse_amount(resource, &self.scalar("an amount")?),
        }
    }

    fn interpreter(&self) -> Result<Interpreter, Invalid> {
        let text = self.text("the name of an interpreter")?;
        // YARN's names for them are R_ALL and so on.
        let word = text.strip_prefix("R_").unwrap_or(&text);
        let found = Interpreter::EACH.into_iter().find(|each| same_word(each.as_str(), word));
        found.ok_or_else(|| {
            Invalid::unknown("interpreter", &text, Interpreter::EACH.map(Interpreter::as_str))
        })
    }
}
