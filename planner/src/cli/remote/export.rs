//! `resplan export`.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use resplan::api::{Block, Reservation};
use resplan::client::Call;
use resplan::input::{ClusterFile, Request, RequestBody};
use resplan::outcome::Status;
use resplan_store::{Definition, InMemoryPlan, Interval, Step, counted};

use super::{Session, print};
use crate::cli::Failure;

#[derive(clap::Args)]
pub struct Export {
    /// Where to write cluster.toml and requests.jsonl, which must not exist
    directory: PathBuf,
    /// Leave out what was over by this time
    #[arg(long, value_name = "TIME")]
    from: Option<String>,
    /// Leave out what was submitted from this time on
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
}

pub fn export(
    Export { directory, from, until }: Export,
    session: &Session,
) -> Result<ExitCode, Failure> {
    let paths = ["cluster.toml", "requests.jsonl"].map(|name| directory.join(name));
    if let Some(path) = paths.iter().find(|path| path.exists()) {
        return Err(Failure::Other(format!("{} exists already", path.display())));
    }
    let toml = session.client.text(&Call::get("/v1/cluster"))?;
    let file = ClusterFile::parse("the server's cluster", &toml, session.status()?.now.0)?;
    let plan = InMemoryPlan::new(&file.cluster).map_err(|invalid| file.locate(invalid))?;
    let call = Call::get("/v1/reservations").with("status", Some("all")).with("limit", Some(1000));
    let (mut lines, mut cancelled, mut outdated, mut amended) = (Vec::new(), 0, 0, 0);
    for reservation in
        session.client.items::<Reservation>(call.with("from", from).with("submitted_until", until))
    {
        let reservation = reservation?;
        let is_valid = |definition: &_| {
            resplan_store::Request::new(Clone::clone(definition), plan.layout()).is_ok()
        };
        match print::definition(&reservation).filter(is_valid) {
            _ if reservation.status == Status::Cancelled => cancelled += 1,
            None => outdated += 1,
            Some(definition) => {
                amended += departures(&reservation, &definition, plan.layout().settings().step);
                let request = Request { definition, submitted: Some(reservation.submitted.0) };
                lines.push(
                    serde_json::to_string(&RequestBody::from(&request)).map_err(io::Error::from)?,
                );
            }
        }
    }
    let write = || {
        fs::create_dir_all(&directory)?;
        File::create_new(&paths[0])?.write_all(toml.as_bytes())?;
        let mut out = BufWriter::new(File::create_new(&paths[1])?);
        lines.iter().try_for_each(|line| writeln!(out, "{line}"))?;
        out.flush()
    };
    write().map_err(|error| {
        Failure::Other(format!("cannot write to {}: {error}", directory.display()))
    })?;
    if session.json {
        return print::json([
            serde_json::json!({"requests": lines.len(), "cancelled": cancelled, "outdated": outdated, "amended": amended}),
        ]);
    }
    let [cluster, requests] = paths.each_ref().map(|path| path.display());
    print::line(format!(
        "Wrote {}. Replay with: resplan plan {cluster} {requests}",
        counted(lines.len(), "request")
    ))?;
    for (count, why) in
        [(cancelled, "cancelled"), (outdated, "naming a queue, label or resource that is gone")]
    {
        if count > 0 {
            print::line(format!("Left out {}, {why}.", counted(count, "request")))?;
        }
    }
    if amended > 0 {
        print::line(format!(
            "Left out what was done to {}, moved or extended: a series is replayed by its definition.",
            counted(amended, "occurrence")
        ))?;
    }
    Ok(ExitCode::SUCCESS)
}

/// How many occurrences of a series lie outside their usual windows, or last longer than it says.
fn departures(reservation: &Reservation, definition: &Definition, step: Step) -> usize {
    let Some(arrival) = definition.arrival else { return 0 };
    let departs = |block: &Block| {
        let (span, stage) = (block.span(), definition.stages.get(block.stage));
        block.arrival.is_some_and(|start| {
            !Interval::lasting(start.0, definition.deadline - arrival).covers(span)
                || stage.is_none_or(|stage| span.length() > step.round_up(stage.duration))
        })
    };
    print::runs(reservation).filter(|(_, blocks)| blocks.iter().any(departs)).count()
}
