CREATE TABLE entries (
    kind TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (kind, key)
) STRICT, WITHOUT ROWID;

CREATE TABLE reservations (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    owner TEXT NOT NULL,
    queue TEXT NOT NULL,
    status TEXT NOT NULL,
    submitted INTEGER NOT NULL,
    starts INTEGER NOT NULL,
    ends INTEGER NOT NULL,
    key TEXT,
    digest TEXT,
    request TEXT NOT NULL,
    expanded TEXT,
    refusal TEXT
) STRICT;
-- Indexes by end go by era, which is 2^30 ms or 12 days, and then by id. So a commit appends to a
-- few of their pages, where an exact order would have it rewrite one for each row.
CREATE INDEX reservations_by_era ON reservations (ends >> 30, id, ends);
CREATE UNIQUE INDEX reservations_by_key ON reservations (owner, key) WHERE key IS NOT NULL;
CREATE INDEX recurring_reservations ON reservations (id) WHERE expanded IS NOT NULL;
CREATE INDEX refused_reservations ON reservations (id, submitted) WHERE refusal IS NOT NULL;

CREATE TABLE bookings (
    reservation INTEGER NOT NULL,
    occurrence INTEGER NOT NULL, -- -1 for a one-off
    window_starts INTEGER NOT NULL,
    window_ends INTEGER NOT NULL,
    standing TEXT NOT NULL,
    blocks TEXT NOT NULL,
    request TEXT NOT NULL,
    reason TEXT,
    starts INTEGER NOT NULL,
    ends INTEGER NOT NULL,
    PRIMARY KEY (reservation, occurrence)
) STRICT;
CREATE INDEX bookings_by_era
    ON bookings (ends >> 30, reservation, ends, starts, window_starts, window_ends, occurrence);

CREATE TABLE events (
    number INTEGER PRIMARY KEY,
    at INTEGER NOT NULL,
    reservation INTEGER NOT NULL,
    text TEXT NOT NULL
) STRICT;
CREATE INDEX events_by_reservation ON events (reservation);
