//! `resplan submit` and `resplan update`.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::ExitCode;

use resplan::api::Reservation;
use resplan::client::{Call, ClientError};
use resplan::input::{Requests, parse_duration, parse_time, parse_timezone, split_amounts};
use resplan::outcome::Status;
use resplan_store::{Definition, Duration, Inside, Invalid, PathSegment, Step, counted};
use serde_json::{Value, json};
use ureq::http::{Method, StatusCode};

use super::{Session, print};
use crate::cli::Failure;

/// Fields of a request. Beside a file, they take the place of its own.
#[derive(clap::Args)]
#[command(next_help_heading = "The request")]
struct Fields {
    /// What to call it
    #[arg(long)]
    name: Option<String>,
    /// Its queue
    #[arg(long, short)]
    queue: Option<String>,
    /// Where it may run, such as 'a100 || h100'
    #[arg(long, short, value_name = "EXPRESSION")]
    labels: Option<String>,
    /// How many containers [default: 1]
    #[arg(long, short = 'n', value_name = "COUNT")]
    containers: Option<u32>,
    /// The size of each, such as memory=8G,vcores=2,gpu=1
    #[arg(long, short, value_name = "AMOUNTS")]
    resources: Vec<String>,
    /// How long each runs
    #[arg(long, short)]
    duration: Option<String>,
    /// Let them start in multiples of this, and not all together
    #[arg(long, value_name = "COUNT")]
    gang: Option<u32>,
    /// Keep them all in one partition
    #[arg(long)]
    same_partition: bool,
    /// The earliest start [default: now]
    #[arg(long, value_name = "TIME")]
    arrival: Option<String>,
    /// The latest end, such as +12h or '2030-03-01 18:00'
    #[arg(long, value_name = "TIME")]
    deadline: Option<String>,
    /// Exactly when to start, in place of a window
    #[arg(long, value_name = "TIME", conflicts_with_all = ["arrival", "deadline"])]
    start: Option<String>,
    /// Never move it to make room for others
    #[arg(long)]
    pin: bool,
    /// Lower is evicted first when capacity is lost
    #[arg(long, allow_negative_numbers = true)]
    priority: Option<i32>,
    /// A rule such as FREQ=DAILY, or a period such as 6h
    #[arg(long, value_name = "RULE")]
    repeat: Option<String>,
    /// Leave out the occurrence whose window starts then
    #[arg(long, value_name = "TIME")]
    skip: Vec<String>,
    /// The zone of its times and its rule [default: the cluster's]
    #[arg(long, value_name = "ZONE")]
    timezone: Option<String>,
}

fn set<const N: usize>(table: &mut Value, fields: [(&str, Value); N]) {
    let given = fields.into_iter().filter(|(_, value)| !value.is_null());
    if let Some(table) = table.as_object_mut() {
        table.extend(given.map(|(name, value)| (name.to_owned(), value)));
    }
}

/// The stage of a request that has just one.
fn only_stage(request: &mut Value) -> Result<&mut Value, Invalid> {
    match request.get_mut("stages") {
        Some(Value::Array(stages)) if stages.len() == 1 => Ok(&mut stages[0]),
        _ => Err(Invalid::new(
            "these flags are for a request with a list of one stage; edit a file instead",
        )),
    }
}

impl Fields {
    fn apply(&self, request: &mut Value, session: &Session) -> Result<(), Failure> {
        set(
            request,
            [
                ("name", json!(self.name)),
                ("queue", json!(self.queue)),
                ("labels", json!(self.labels)),
                ("arrival", json!(self.arrival)),
                ("deadline", json!(self.deadline)),
                ("movable", json!(self.pin.then_some(false))),
                ("priority", json!(self.priority)),
                ("repeat", json!(self.repeat)),
                ("timezone", json!(self.timezone)),
            ],
        );
        if !self.skip.is_empty() {
            let skipped = request["skip"].as_array().into_iter().flatten().cloned();
            let skipped: Value =
                skipped.chain(self.skip.iter().map(|start| json!(start))).collect();
            set(request, [("skip", skipped)]);
        }
        let of_stage = [
            ("containers", json!(self.containers)),
            ("duration", json!(self.duration)),
            ("gang", json!(self.gang)),
            ("same_partition", json!(self.same_partition.then_some(true))),
        ];
        if of_stage.iter().any(|(_, value)| !value.is_null()) {
            set(only_stage(request)?, of_stage);
        }
        for (name, amount) in split_amounts(&self.resources.join(","))? {
            set(&mut only_stage(request)?["resources"], [(name, json!(amount))]);
        }
        self.start.as_ref().map_or(Ok(()), |start| fix_start(start, request, session))
    }
}

/// Gives `request` the window that just holds its stage from `start` on.
fn fix_start(start: &str, request: &mut Value, session: &Session) -> Result<(), Failure> {
    let status = session.status()?;
    let step = Step::new(parse_duration(&status.step)?).unwrap_or_default();
    let duration = parse_duration(only_stage(request)?["duration"].as_str().unwrap_or_default());
    let duration = step.round_up(duration.inside("--duration")?);
    let zone = request["timezone"].as_str().map(parse_timezone).transpose().inside("--timezone")?;
    let read = |now| parse_time(start, zone.or(session.zone()), now).inside("--start");
    let (now, time) = (status.now.0, read(status.now.0)?);
    // A relative start is left for the server's clock to settle, or `now` would be past on arrival.
    let window = if read(now + Duration::hours(1))? == time {
        [step.ceil(time), step.ceil(time) + duration].map(|time| time.to_string())
    } else {
        let wait = step.round_up(time - now);
        [wait, wait + duration].map(|length| format!("+{length}"))
    };
    set(request, [("arrival", json!(window[0])), ("deadline", json!(window[1]))]);
    Ok(())
}

/// Requests to send, and the files that they came from, if any.
struct Asked {
    bodies: Vec<Value>,
    files: Option<Requests>,
}

impl Asked {
    fn read(paths: &[PathBuf], session: &Session) -> Result<Self, Failure> {
        let now = session.status()?.now.0;
        let files = Requests::read(paths, session.zone(), Some(now), now)?;
        Ok(Self {
            bodies: files.bodies().iter().map(|body| json!(body)).collect(),
            files: Some(files),
        })
    }

    /// Makes `call` with the request at `index`, and traces a fault in that to its line.
    fn send(&self, index: usize, call: Call, session: &Session) -> Result<Reservation, Failure> {
        session.client.decide(&call.body(&self.bodies[index])).map_err(|error| {
            match (&self.files, error) {
                (Some(files), ClientError::Refused(StatusCode::BAD_REQUEST, problem)) => {
                    let field = problem.field.unwrap_or_default();
                    let cause =
                        problem.error.strip_prefix(&format!("{field}: ")).unwrap_or(&problem.error);
                    let segments =
                        field.split(['.', '[', ']']).filter(|segment| !segment.is_empty());
                    let path = segments
                        .map(|segment| segment.parse().map_or(segment.into(), PathSegment::Index));
                    files
                        .locate(index, Invalid { path: path.collect(), problem: cause.to_owned() })
                        .into()
                }
                (_, error) => error.into(),
            }
        })
    }
}

#[derive(clap::Args)]
pub struct Submit {
    /// Request files (JSON, JSON Lines, TOML or YAML); `-` is standard input
    files: Vec<PathBuf>,
    /// Say what would happen, and book nothing
    #[arg(long)]
    dry_run: bool,
    /// An idempotency key: the same command run again books nothing more
    #[arg(long)]
    key: Option<String>,
    /// For admins of the queue: the user to book for
    #[arg(long)]
    user: Option<String>,
    #[command(flatten)]
    fields: Fields,
}

fn random_key() -> Option<String> {
    let mut random = [0; 16];
    aws_lc_rs::rand::fill(&mut random).ok().map(|()| hex::encode(random))
}

pub fn submit(submit: Submit, session: &Session) -> Result<ExitCode, Failure> {
    let Submit { files, dry_run, key, user, fields } = submit;
    let mut asked = if files.is_empty() {
        let has_end = fields.deadline.is_some() || fields.start.is_some();
        if fields.resources.is_empty() || fields.duration.is_none() || !has_end {
            return Err(Invalid::new(
                "give a file, or --resources, --duration, and --deadline or --start",
            )
            .into());
        }
        Asked { bodies: vec![json!({"stages": [{"containers": 1, "resources": {}}]})], files: None }
    } else {
        Asked::read(&files, session)?
    };
    asked.bodies.iter_mut().try_for_each(|body| fields.apply(body, session))?;
    let count = asked.bodies.len();
    if count == 0 {
        return Err(Invalid::new("there are no requests to submit").into());
    }
    // With a key, a request whose answer is lost in a failover can be sent to the next leader.
    let key = key.or_else(|| session.client.has_several_servers().then(random_key).flatten());
    let call = |index: usize, dry_run| {
        let key =
            key.as_ref().map(|key| if count == 1 { key.clone() } else { format!("{key}#{index}") });
        Call::new(Method::POST, "/v1/reservations")
            .flag("dry_run", dry_run)
            .with("user", user.as_ref())
            .key(key)
    };
    if count > 1 && !dry_run {
        // A fault in the last request must not leave the first ones booked.
        (0..count).try_for_each(|index| asked.send(index, call(index, true), session).map(drop))?;
    }
    let mut answers = Vec::new();
    let sent = (0..count).try_for_each(|index| {
        asked.send(index, call(index, dry_run), session).map(|answer| answers.push(answer))
    });
    let mut is_done = true;
    for (index, answer) in answers.iter().enumerate() {
        // A later request may have moved it.
        let may_be_stale = index + 1 < count && answer.status == Status::Accepted && sent.is_ok();
        let fresh = answer.id.filter(|_| may_be_stale).and_then(|id| {
            session.client.send::<Reservation>(&Call::get("/v1/reservations").at(id)).ok()
        });
        is_done &= session.verdict(fresh.as_ref().unwrap_or(answer), "accepted", dry_run)?;
    }
    let mut named = asked.files.iter().flat_map(|files| &files.items).zip(&answers);
    if let Some((_, answer)) = named.find(|(request, answer)| {
        ![Definition::DEFAULT_USER, &answer.user].contains(&request.definition.user.as_str())
    }) {
        eprintln!("note: `user` in a file is for replays; these are requests of {}", answer.user);
    }
    sent.map(|()| print::exit(is_done))
}

#[derive(clap::Args)]
pub struct Update {
    /// The reservation
    id: u64,
    /// A file with its whole new definition; without one, the flags change the present one
    file: Option<PathBuf>,
    /// Say what would happen, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    fields: Fields,
}

pub fn update(
    Update { id, file, dry_run, fields }: Update,
    session: &Session,
) -> Result<ExitCode, Failure> {
    let before: Reservation = session.client.send(&Call::get("/v1/reservations").at(id))?;
    let mut asked = match file {
        Some(file) => Asked::read(&[file], session)?,
        None => Asked { bodies: vec![json!(before.request)], files: None },
    };
    let [body] = &mut asked.bodies[..] else {
        return Err(Invalid::new("the file must hold exactly one request").into());
    };
    fields.apply(body, session)?;
    let call = Call::new(Method::PUT, "/v1/reservations").at(id).flag("dry_run", dry_run);
    let after = asked.send(0, call, session)?;
    let is_done = super::amend::conclude(&after, "updated", dry_run, session)?;
    if is_done && !session.json {
        tell_of_lost(&before, &after, dry_run, session)?;
    }
    Ok(print::exit(is_done))
}

/// Says what an update has made of the occurrences that had no place.
fn tell_of_lost(
    before: &Reservation,
    after: &Reservation,
    dry_run: bool,
    session: &Session,
) -> Result<(), Failure> {
    let lost = |it: &Reservation| BTreeSet::from_iter(it.lost.iter().map(|lost| lost.arrival.0));
    let regained = &lost(before) - &lost(after);
    let placed = print::runs(after).filter_map(|(_, blocks)| blocks.first()?.arrival);
    let booked = placed.filter(|arrival| regained.contains(&arrival.0)).count();
    if booked > 0 {
        let verb = if dry_run { "would book" } else { "booked" };
        print::line(format!("  {verb} {} again", counted(booked, "lost occurrence")))?;
    }
    let left = print::lost_ahead(after, session.status()?.now.0);
    if left > 0 {
        print::line(format!("  still no place for {}", counted(left, "occurrence")))?;
    }
    Ok(())
}
