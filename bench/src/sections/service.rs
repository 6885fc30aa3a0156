//! The server, over HTTP on loopback. The load generator shares the machine with it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::sleep;
use std::time::{Duration, Instant};

use resplan_store::{Duration as Span, Time};
use serde_json::json;

use super::Bench;
use crate::Result;
use crate::hadoop::Manager;
use crate::load::{CONNECTIONS, Call, Run, Target};
use crate::measure::percentile;
use crate::process::Server;
use crate::table::{self, figure, megabytes, time, times};
use crate::workload::{Generator, Job, Size, Stage, Workload, nodes, present};

const WARM_UP: usize = 20_000;
const MEASURED: usize = 20_000;
/// The longest that the warm-up and the measurement each last.
const LIMIT: Duration = Duration::from_secs(30);
const NODES: i64 = 400;
const READS: [&str; 4] = ["a reservation", "active-at", "headroom", "a page of 20"];

/// A generator whose workloads begin in two days, since a server reads the real clock.
pub fn generator(bench: &Bench) -> Result<Generator> {
    let days = present()?.millis() / Span::days(1).millis();
    Ok(Generator { start: Time::EPOCH + Span::days(days + 2), ..bench.generator() })
}

/// The call that books `job`, which must be accepted.
pub fn submit(job: &Job) -> Call {
    Call::post(
        "/v1/reservations",
        &json!(Job { user: None, submitted: None, ..job.clone() }),
        &[201],
    )
}

/// A server in a folder called `name`, with all of `workload` booked.
pub fn booked(bench: &Bench, name: &str, workload: &Workload) -> Result<Server> {
    let server = Server::start(&bench.binary, &bench.scratch.join(name), &workload.cluster)?;
    server
        .target
        .load(0..workload.jobs.len(), Duration::MAX, |index| submit(&workload.jobs[index]))?;
    Ok(server)
}

/// A small gang in one of the hours of a month. Few distinct times keep Hadoop's plan short, so that
/// this measures the two services more than their planners.
fn gang(start: Time, number: usize) -> Job {
    let arrival = start + Span::hours((number * 7 % 720) as i64);
    Job::new("all", vec![Stage::gang(4, 60)]).within(arrival, Span::hours(4))
}

fn warm_then_load(target: &Target, call: impl Fn(usize) -> Call) -> Result<Run> {
    target.load(0..WARM_UP, LIMIT, &call)?;
    target.load(WARM_UP..WARM_UP + MEASURED, LIMIT, &call)
}

fn row(what: &str, latencies: &[Duration], per_second: Option<f64>) -> [String; 5] {
    let [median, p99] = [50, 99].map(|percent| time(percentile(latencies, percent)));
    let rate = per_second.map(figure).unwrap_or_default();
    [what.to_owned(), latencies.len().to_string(), rate, median, p99]
}

fn print(title: &str, rows: Vec<[String; 5]>) {
    table::print(title, ["Call", "Calls", "A second", "Median", "p99"], rows);
}

fn empty_server(bench: &Bench, name: &str) -> Result<Server> {
    Server::start(
        &bench.binary,
        &bench.scratch.join(name),
        &nodes("node", NODES, &[], Size::slots(32)),
    )
}

pub fn alone(bench: &mut Bench) -> Result<()> {
    let (server, start) = (empty_server(bench, "http")?, generator(bench)?.start);
    let (target, write) = (&server.target, |number| submit(&gang(start, number)));
    let warm = target.load(0..WARM_UP, LIMIT, write)?.latencies.len();
    let is_over = AtomicBool::new(false);
    let read = || -> Result<[Vec<Duration>; 4]> {
        let (mut connection, mut latencies) = (target.connect()?, READS.map(|_| Vec::new()));
        for number in (0..).take_while(|_| !is_over.load(Ordering::Relaxed)) {
            let Job { arrival, deadline, .. } = gang(start, number);
            let call = Call::get(match number % READS.len() {
                0 => format!("/v1/reservations/{}", 1 + number * 31 % warm),
                1 => format!("/v1/active?at={arrival}"),
                2 => format!("/v1/headroom?from={arrival}&until={deadline}"),
                _ => "/v1/reservations?limit=20&newest_first=true".to_owned(),
            });
            latencies[number % READS.len()].push(connection.time(&call)?);
            sleep(Duration::from_millis(1));
        }
        Ok(latencies)
    };
    let (writes, reads) = std::thread::scope(|scope| {
        let reader = scope.spawn(read);
        let writes = target.load(WARM_UP..WARM_UP + MEASURED, LIMIT, write);
        is_over.store(true, Ordering::Relaxed);
        (writes, reader.join())
    });
    let (writes, reads) = (writes?, reads.map_err(|_| "the reader panicked")??);
    let mut rows = vec![row("submit", &writes.latencies, Some(writes.per_second()))];
    rows.extend(READS.iter().zip(&reads).map(|(what, latencies)| row(what, latencies, None)));
    print(&format!("Submits on {CONNECTIONS} connections, and reads on one more"), rows);
    for (what, latencies, millis) in [
        ("Durable submits over HTTP, 32 connections: p99", writes.latencies, 20),
        ("Reads over HTTP meanwhile: p99", reads.concat(), 5),
    ] {
        let p99 = percentile(&latencies, 99);
        bench.hold(what, time(p99), &format!("{millis} ms"), p99 < Duration::from_millis(millis));
    }
    Ok(())
}

/// The call that books a job of one stage through YARN's API. The id is made up, which saves
/// Hadoop the call that hands one out.
pub fn submit_to_yarn(queue: &str, number: usize, job: &Job) -> Call {
    let stages = job.stages.iter().map(|stage| {
        json!({
            "capability": {"memory": stage.resources.memory, "vCores": stage.resources.vcores},
            "num-containers": stage.containers,
            "min-concurrency": stage.gang,
            "duration": stage.duration.millis(),
        })
    });
    let body = json!({"reservation-submission-context": {
        "queue": queue,
        "reservation-id": format!("reservation_1_{number:04}"),
        "reservation-definition": {
            "reservation-name": job.name,
            "arrival": job.arrival.millis(),
            "deadline": job.deadline.millis(),
            "reservation-requests": {
                "reservation-request-interpreter": 1,
                "reservation-request": stages.collect::<Vec<_>>(),
            },
        },
    }});
    Call::post("/ws/v1/cluster/reservation/submit?user.name=bench", &body, &[202])
}

pub fn beside_manager(bench: &mut Bench) -> Result<()> {
    let start = generator(bench)?.start;
    let ours =
        warm_then_load(&empty_server(bench, "beside")?.target, |it| submit(&gang(start, it)))?;
    let manager = Manager::start(&bench.scratch.join("manager"), Size::slots(32 * NODES))?;
    let target = Target { url: manager.url.clone(), token: None };
    let call = |number| submit_to_yarn("plan", number, &gang(start, number));
    // Its plan has no room until its follower has seen the node.
    let began = Instant::now();
    while let Err(error) = target.connect()?.time(&call(WARM_UP + MEASURED)) {
        if began.elapsed() > LIMIT {
            return Err(error);
        }
        sleep(Duration::from_millis(500));
    }
    // Under concurrent submits it now and then fails inside its plan. Those count in its favour.
    let theirs = warm_then_load(&target, |it| Call { expected: &[202, 400], ..call(it) })?;
    let failed = format!("the ResourceManager failed {} of its submits", theirs.errors);
    match theirs.errors {
        0 => {}
        errors if errors * 100 <= theirs.latencies.len() => eprintln!("  {failed}"),
        _ => return Err(failed.into()),
    }
    let sides = [("resplan, durable", &ours), ("ResourceManager, in memory", &theirs)];
    let rows = sides.map(|(what, run)| row(what, &run.latencies, Some(run.per_second())));
    print(&format!("Submits on {CONNECTIONS} connections"), rows.into());
    let ratio = ours.per_second() / theirs.per_second();
    let rates = [ours, theirs].map(|run| figure(run.per_second())).join(" against ");
    let measured = format!("{} ({rates} a second)", times(ratio));
    bench.hold("Durable submits against a ResourceManager's", measured, "10x", ratio >= 10.0);
    Ok(())
}

pub fn restart(bench: &mut Bench) -> Result<()> {
    let workload = generator(bench)?.narrow(100_000);
    drop(booked(bench, "restart", &workload)?);
    let began = Instant::now();
    let server = Server::start(&bench.binary, &bench.scratch.join("restart"), &workload.cluster)?;
    server
        .target
        .connect()?
        .time(&Call::get(format!("/v1/reservations/{}", workload.jobs.len())))?;
    let took = began.elapsed();
    let measured = format!("{}, {}", time(took), megabytes(server.peak_bytes()));
    let what = "Serving again after a kill, with 100,000 live reservations";
    bench.hold(what, measured, "1 s", took < Duration::from_secs(1));
    Ok(())
}
