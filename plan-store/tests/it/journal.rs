//! What every journal must do, and what is particular to SQLite.

use std::sync::atomic::{AtomicBool, Ordering};

use resplan_store::journal::{
    BlockRecord, BookingRecord, Error, EventRecord, FORMAT, Filter, Journal, NodeKindRecord, Place,
    ReservationRecord, Span, SqliteJournal, StandingRecord, Write, copy,
};
use tempfile::TempDir;

use crate::postgres::Scratch;

/// An empty place for a journal, which can be opened again once the last one is dropped.
trait Store: Default {
    fn open(&self) -> Result<impl Journal, Error>;
    fn place(&self) -> Place;
}

/// Runs the suite on a [`Store`], in a module of that name.
macro_rules! suite {
    ($module:ident, $store:ty $(, #[$attribute:meta])?) => {
        suite!($module, $store, [$(#[$attribute])?]: records_come_back_equal, a_failed_commit_leaves_nothing,
            readers_see_whole_commits, filters_select, refusals_and_windows_select, history_is_forgotten,
            a_copy_is_whole_and_overwrites_nothing, there_is_one_writer);
    };
    ($module:ident, $store:ty, $attributes:tt: $($test:ident),*) => {
        mod $module {
            use super::*;
            $(suite!(@test $test, $store, $attributes);)*
        }
    };
    (@test $test:ident, $store:ty, [$($attribute:tt)*]) => {
        #[test]
        $($attribute)*
        fn $test() {
            super::$test(&<$store>::default())
        }
    };
}

struct Directory(TempDir);

impl Default for Directory {
    fn default() -> Self {
        Self(TempDir::new().unwrap())
    }
}

impl Store for Directory {
    fn open(&self) -> Result<impl Journal, Error> {
        SqliteJournal::open(self.0.path())
    }

    fn place(&self) -> Place {
        Place::Directory(self.0.path().into())
    }
}

impl Store for Scratch {
    fn open(&self) -> Result<impl Journal, Error> {
        self.lead().ok_or(Error::InUse)
    }

    fn place(&self) -> Place {
        Place::Database(self.database().into())
    }
}

suite!(sqlite, Directory);
suite!(postgres, Scratch, #[ignore = "run by tests/postgres/run"]);

/// Reservation `id` runs from `10 * id` for 10.
fn reservation(id: u64) -> ReservationRecord {
    ReservationRecord {
        id,
        name: "it's \"ü\"".into(),
        user: ["ana", "bo"][id as usize % 2].into(),
        queue: ["a", "b", "c"][id as usize % 3].into(),
        status: "accepted".into(),
        submitted: id as i64,
        span: Span(10 * id as i64, 10 * id as i64 + 10),
        key: Some(format!("key {id}")),
        digest: Some("digest".into()),
        request: "{}".into(),
        expanded: None,
        refusal: None,
    }
}

fn booking(id: u64, occurrence: Option<i64>) -> BookingRecord {
    let nodes = NodeKindRecord { labels: vec!["gpu".into()], resources: vec![("gpu".into(), 8)] };
    let span = reservation(id).span;
    BookingRecord {
        reservation: id,
        occurrence,
        window: span,
        standing: StandingRecord::Held,
        blocks: vec![BlockRecord { stage: 1, span, nodes, containers: u32::MAX }],
        request: "{}".into(),
        reason: Some("why".into()),
    }
}

fn event(number: u64) -> EventRecord {
    EventRecord { number, at: 10 * number as i64, reservation: number % 2, text: "what".into() }
}

fn entry(key: &str, value: Option<&str>) -> Write {
    Write::Entry { kind: "node".into(), key: key.into(), value: value.map(str::to_owned) }
}

fn fill(journal: &impl Journal) {
    let writes = (1..=6).flat_map(|id| {
        [
            Write::Reservation(reservation(id)),
            Write::Booking(booking(id, None)),
            Write::Event(event(id)),
        ]
    });
    journal.commit(&writes.collect::<Vec<_>>()).unwrap();
}

fn ids(journal: &impl Journal, filter: Filter) -> Vec<u64> {
    journal.reservations(&filter).unwrap().iter().map(|(record, _)| record.id).collect()
}

fn records_come_back_equal(store: &impl Store) {
    let series = ReservationRecord {
        expanded: Some(vec![Span(0, 1 << 60)]),
        refusal: Some("no".into()),
        ..reservation(1)
    };
    let rewritten = ReservationRecord { submitted: 99, key: None, digest: None, ..series.clone() };
    let journal = store.open().unwrap();
    let first = [7, 0, 5].map(|start| Write::Booking(booking(1, Some(start))));
    journal
        .commit(
            &[&first[..], &[Write::Reservation(reservation(1)), entry("x", Some("1"))]].concat(),
        )
        .unwrap();
    let unbook = Write::Unbook { reservation: 1, occurrence: Some(5) };
    let entries =
        [entry("x", None), entry("z", Some("2")), entry("y", Some("3")), entry("z", Some("4"))];
    journal.commit(&[&[Write::Reservation(rewritten), unbook], &entries[..]].concat()).unwrap();
    drop(journal);

    let journal = store.open().unwrap();
    let recurring = journal.reservations(&Filter { recurring: true, ..Filter::default() }).unwrap();
    assert_eq!(recurring, [(series, vec![booking(1, Some(0)), booking(1, Some(7))])]);
    assert_eq!(
        journal.entries("node", None).unwrap(),
        [("y".into(), "3".into()), ("z".into(), "4".into())]
    );
    assert_eq!(journal.entries("node", Some("z")).unwrap().len(), 1);
    assert!(journal.entries("label", None).unwrap().is_empty());
}

fn a_failed_commit_leaves_nothing(store: &impl Store) {
    let journal = store.open().unwrap();
    let doomed =
        [Write::Reservation(reservation(9)), Write::Event(event(1)), Write::Event(event(1))];
    assert!(journal.commit(&doomed).is_err());
    fill(&journal);
    assert_eq!(ids(&journal, Filter::default()), [1, 2, 3, 4, 5, 6]);
}

fn readers_see_whole_commits(store: &impl Store) {
    let (journal, is_done) = (store.open().unwrap(), AtomicBool::new(false));
    let write = |round: u32| {
        let request = round.to_string();
        let record = ReservationRecord { request: request.clone(), ..reservation(1) };
        let booking = BookingRecord { request, ..booking(1, None) };
        journal.commit(&[Write::Reservation(record), Write::Booking(booking)]).unwrap();
    };
    write(0);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            (1..100).for_each(write);
            is_done.store(true, Ordering::Relaxed);
        });
        while !is_done.load(Ordering::Relaxed) {
            let (record, bookings) = journal.reservations(&Filter::default()).unwrap().remove(0);
            assert_eq!(record.request, bookings[0].request);
        }
    });
}

fn filters_select(store: &impl Store) {
    let journal = store.open().unwrap();
    fill(&journal);
    let any = Filter::default;
    let cases: [(_, &[u64]); 14] = [
        (Filter { name: Some("a\0".into()), ..any() }, &[]),
        (Filter { statuses: Some(Vec::new()), ..any() }, &[]),
        (Filter { visible_to: Some(("bo".into(), Vec::new())), ..any() }, &[1, 3, 5]),
        (Filter { id: Some(3), ..any() }, &[3]),
        (Filter { id: Some(u64::MAX), ..any() }, &[]),
        (Filter { cursor: Some(2), limit: Some(2), ..any() }, &[3, 4]),
        (Filter { cursor: Some(3), newest_first: true, ..any() }, &[2, 1]),
        (Filter { user: Some("ana".into()), queue: Some("a".into()), ..any() }, &[6]),
        (Filter { user: Some("bo".into()), key: Some("key 5".into()), ..any() }, &[5]),
        (Filter { name: Some(reservation(1).name), during: Some(Span(20, 40)), ..any() }, &[2, 3]),
        (
            Filter {
                submitted: Some(Span(2, 4)),
                statuses: Some(vec!["accepted".into()]),
                ..any()
            },
            &[2, 3],
        ),
        (Filter { statuses: Some(vec!["rejected".into(), "evicted".into()]), ..any() }, &[]),
        (Filter { visible_to: Some(("ana".into(), vec!["b".into()])), ..any() }, &[1, 2, 4, 6]),
        (Filter { recurring: true, ..any() }, &[]),
    ];
    for (filter, expected) in cases {
        assert_eq!(ids(&journal, filter.clone()), expected, "{filter:?}");
    }
    assert_eq!(journal.bookings(Span(20, 30)).unwrap(), [booking(2, None)]);
    assert_eq!(journal.events(2, None, 2).unwrap(), [event(3), event(4)]);
    assert_eq!(journal.events(1, Some(1), 9).unwrap(), [event(3), event(5)]);
}

/// Over several of the eras that SQLite's indexes go by.
fn refusals_and_windows_select(store: &impl Store) {
    const MONTH: i64 = 30 * 86_400_000;
    let journal = store.open().unwrap();
    for id in 1..=4 {
        let window = Span(id as i64 * MONTH, (id as i64 + 1) * MONTH);
        let refusal = (id == 2).then(|| "no".to_owned());
        let record = ReservationRecord { span: window, refusal, ..reservation(id) };
        let occurrence = (id == 4).then_some(window.0);
        let booking = BookingRecord { window, blocks: Vec::new(), ..booking(id, occurrence) };
        journal.commit(&[Write::Reservation(record), Write::Booking(booking)]).unwrap();
    }
    assert_eq!(ids(&journal, Filter { refused: true, ..Filter::default() }), [2]);
    let (during, promised) = (Some(Span(0, i64::MAX)), Some(Span(2 * MONTH, 3 * MONTH)));
    assert_eq!(ids(&journal, Filter { during, promised, ..Filter::default() }), [2, 4]);
    assert_eq!(journal.bookings(Span(3 * MONTH - 1, 3 * MONTH + 1)).unwrap().len(), 2);
    journal.commit(&[Write::Forget(3 * MONTH + 1)]).unwrap();
    assert_eq!(ids(&journal, Filter::default()), [3, 4]);
}

fn history_is_forgotten(store: &impl Store) {
    let journal = store.open().unwrap();
    fill(&journal);
    journal.commit(&[Write::Forget(55)]).unwrap();
    assert_eq!(ids(&journal, Filter::default()), [5, 6]);
    assert_eq!(journal.bookings(Span(0, 99)).unwrap().len(), 2);
    assert_eq!(journal.events(0, None, 9).unwrap(), [event(6)]);
    journal.commit(&[Write::Forget(99)]).unwrap();
    assert_eq!(journal.events(0, None, 9).unwrap(), []);
}

fn a_copy_is_whole_and_overwrites_nothing<S: Store>(store: &S) {
    let (journal, between, back) = (store.open().unwrap(), Directory::default(), S::default());
    fill(&journal);
    let many = (7..2_500).map(|number| Write::Event(event(number)));
    journal.commit(&many.chain([entry("x", Some("ü"))]).collect::<Vec<_>>()).unwrap();
    copy(&store.place(), &between.place()).unwrap();
    copy(&between.place(), &back.place()).unwrap();
    for (from, to) in [(between.place(), back.place()), (back.place(), between.place())] {
        assert!(copy(&from, &to).unwrap_err().to_string().contains("already"));
    }
    let all = |journal: &dyn Journal| {
        let reservations = journal.reservations(&Filter::default()).unwrap();
        (
            reservations,
            journal.entries("node", None).unwrap(),
            journal.events(0, None, 9_999).unwrap(),
        )
    };
    assert_eq!(all(&back.open().unwrap()), all(&journal));
}

fn there_is_one_writer(store: &impl Store) {
    let _first = store.open().unwrap();
    assert!(matches!(store.open(), Err(Error::InUse)));
}

#[test]
fn a_later_format_is_refused() {
    let store = Directory::default();
    drop(store.open().unwrap());
    let database = rusqlite::Connection::open(store.0.path().join("journal.db")).unwrap();
    database.pragma_update(None, "user_version", FORMAT + 1).unwrap();
    assert!(matches!(store.open(), Err(Error::TooNew(_))));
}
