//! YARN's `reservation-definition`, to and from a [`Definition`].

use std::collections::BTreeMap;
use std::str::FromStr;

use resplan_store::{
    Definition, Duration, Inside, Interpreter, Invalid, LabelExpression, MEMORY, Name, Recurrence,
    Resources, Rule, Stage, Time, VCORES,
};
use serde_json::{Value, json};

use super::resource_name;
use super::wire::Wire;

/// In the order of YARN's codes.
const INTERPRETERS: [Interpreter; 4] =
    [Interpreter::Any, Interpreter::All, Interpreter::Order, Interpreter::OrderNoGap];
const LABELS: &str = "node-label-expression";
const UNNAMED: &str = "unnamed";

/// A whole number, which is 0 if it is absent.
fn number<T: FromStr + Default>(parent: Wire, name: &str) -> Result<T, Invalid> {
    match parent.at(name) {
        field if field.text().trim().is_empty() => Ok(T::default()),
        field => {
            field.parse().ok_or_else(|| Invalid::new("is no whole number in range").inside(name))
        }
    }
}

fn time(parent: Wire, name: &str) -> Result<Time, Invalid> {
    let time = Time::from_millis(number::<i64>(parent, name)?.max(0));
    time.ok_or_else(|| Invalid::new("is no time in milliseconds since 1970").inside(name))
}

fn labels(parent: Wire) -> Result<Option<LabelExpression>, Invalid> {
    let field = parent.at(LABELS);
    field.is_present().then(|| field.text().parse()).transpose().inside(LABELS)
}

/// Reads one, with no user and no queue yet.
pub fn read(definition: Wire) -> Result<Definition, Invalid> {
    if !definition.is_present() {
        return Err(Invalid::new("is missing").inside("reservation-definition"));
    }
    let requests = definition.at("reservation-requests");
    let stages = requests.at("reservation-request").items().enumerate();
    let stages =
        stages.map(|(index, it)| read_stage(it).inside(index).inside("reservation-request"));
    let code = "reservation-request-interpreter";
    let interpreter = INTERPRETERS.get(number::<usize>(requests, code)?);
    let interpreter =
        *interpreter.ok_or_else(|| Invalid::new("must be from 0 to 3").inside(code))?;
    let (arrival, deadline) = (time(definition, "arrival")?, time(definition, "deadline")?);
    let name = definition.at("reservation-name").text();
    let name = if name.trim().is_empty() { UNNAMED } else { &name };
    Ok(Definition {
        labels: labels(definition)?,
        arrival: Some(arrival),
        interpreter,
        // To YARN a lower number is more important.
        priority: number::<i32>(definition, "priority")?.saturating_neg(),
        repeat: recurrence(definition, deadline - arrival)?,
        ..Definition::new(name, deadline, stages.collect::<Result<_, _>>()?)
    })
}

fn recurrence(definition: Wire, window: Duration) -> Result<Option<Box<Recurrence>>, Invalid> {
    const FIELD: &str = "recurrence-expression";
    let rule = match number::<i64>(definition, FIELD)? {
        0 => return Ok(None),
        period if period < window.millis() => {
            Err(Invalid::new(format!("must be 0, or at least the window's {} ms", window.millis())))
        }
        period => Rule::every(Duration::from_millis(period)),
    };
    Ok(Some(Box::new(Recurrence::new(rule.inside(FIELD)?))))
}

fn read_stage(request: Wire) -> Result<Stage, Invalid> {
    let resources = read_size(request.at("capability")).inside("capability")?;
    let duration = Duration::from_millis(number(request, "duration")?);
    let (containers, gang): (u32, u32) =
        (number(request, "num-containers")?, number(request, "min-concurrency")?);
    if gang == 0 || containers == 0 || !containers.is_multiple_of(gang) {
        let problem = format!("{containers} is no positive multiple of min-concurrency, {gang}");
        return Err(Invalid::new(problem).inside("num-containers"));
    }
    Ok(Stage { gang, labels: labels(request)?, ..Stage::gang(containers, resources, duration) })
}

fn read_size(capability: Wire) -> Result<Resources, Invalid> {
    let mut amounts = BTreeMap::<Name, i64>::new();
    for each in capability.at("resourceInformations").at("resourceInformation").items() {
        amounts.insert(resource_name(&each.at("name").text()).into(), number(each, "value")?);
    }
    // As in YARN, these two count, and not their copies in the list.
    amounts.insert(MEMORY.into(), number(capability, "memory")?);
    amounts.insert(VCORES.into(), number(capability, "vCores")?);
    Resources::new(amounts)
}

/// The inverse of [`read`], as far as YARN has words for it.
pub fn write(definition: &Definition, submitted: Time) -> Value {
    let stages = definition.stages.iter().map(|stage| {
        let request = json!({
            "capability": write_size(stage.resources.iter()),
            "num-containers": stage.containers,
            "min-concurrency": stage.gang,
            "duration": stage.duration.millis(),
        });
        with(request, LABELS, stage.labels.as_ref())
    });
    let interpreter = INTERPRETERS.iter().position(|it| *it == definition.interpreter);
    let recurrence = definition.repeat.as_ref().map_or("0".to_owned(), |repeat| {
        repeat.rule.period().map_or_else(|| repeat.rule.to_string(), |it| it.millis().to_string())
    });
    let fields = json!({
        "arrival": definition.arrival.unwrap_or(submitted).millis(),
        "deadline": definition.deadline.millis(),
        "reservation-name": definition.name,
        "priority": definition.priority.saturating_neg(),
        "recurrence-expression": recurrence,
        "reservation-requests": {
            "reservation-request-interpreter": interpreter,
            "reservation-request": Value::from_iter(stages),
        },
    });
    with(fields, LABELS, definition.labels.as_ref())
}

/// YARN's `resource`.
pub fn write_size<'a>(amounts: impl Iterator<Item = (&'a Name, i64)>) -> Value {
    let mut others: BTreeMap<_, _> =
        amounts.map(|(name, amount)| (name.as_str(), amount)).collect();
    let [memory, vcores] = [MEMORY, VCORES].map(|name| others.remove(name).unwrap_or(0));
    let others = others.into_iter().filter(|(_, amount)| *amount > 0);
    let all =
        [(MEMORY, memory), (VCORES, vcores)].into_iter().chain(others).map(|(name, value)| {
            let (name, units) = match name {
                MEMORY => ("memory-mb".to_owned(), "Mi"),
                "gpu" | "fpga" => (format!("yarn.io/{name}"), ""),
                _ => (name.to_owned(), ""),
            };
            json!({"name": name, "value": value, "units": units, "resourceType": "COUNTABLE",
               "minimumAllocation": 0, "maximumAllocation": i64::MAX})
        });
    let all = json!({"resourceInformation": Value::from_iter(all)});
    json!({"memory": memory, "vCores": vcores, "resourceInformations": all})
}

/// `fields` with one that YARN lacks, if it has a value.
pub fn with(mut fields: Value, name: &str, value: Option<impl ToString>) -> Value {
    if let Some(value) = value {
        fields[name] = value.to_string().into();
    }
    fields
}
