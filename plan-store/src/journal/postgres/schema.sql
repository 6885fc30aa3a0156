CREATE SCHEMA IF NOT EXISTS resplan;

-- One row: who leads, and until when by the database's clock.
CREATE TABLE lease (
    term TEXT NOT NULL,
    address TEXT NOT NULL,
    expires TIMESTAMPTZ NOT NULL
);
INSERT INTO lease VALUES ('', '', '-infinity');

-- One row, which every commit updates. It is apart from the lease so that a long commit does not
-- hold up a renewal.
CREATE TABLE fence (
    term TEXT NOT NULL,
    commits BIGINT NOT NULL
);
INSERT INTO fence VALUES ('', 0);

CREATE TABLE format (version BIGINT NOT NULL);

CREATE TABLE entries (
    kind TEXT NOT NULL,
    key TEXT COLLATE "C" NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (kind, key)
);

CREATE TABLE reservations (
    id BIGINT PRIMARY KEY,
    name TEXT NOT NULL,
    owner TEXT NOT NULL,
    queue TEXT NOT NULL,
    status TEXT NOT NULL,
    submitted BIGINT NOT NULL,
    starts BIGINT NOT NULL,
    ends BIGINT NOT NULL,
    key TEXT,
    digest TEXT,
    request TEXT NOT NULL,
    expanded TEXT,
    refusal TEXT
);
CREATE INDEX reservations_by_end ON reservations (ends);
CREATE UNIQUE INDEX reservations_by_key ON reservations (owner, key) WHERE key IS NOT NULL;
CREATE INDEX recurring_reservations ON reservations (id) WHERE expanded IS NOT NULL;
CREATE INDEX refused_reservations ON reservations (id, submitted) WHERE refusal IS NOT NULL;

CREATE TABLE bookings (
    reservation BIGINT NOT NULL,
    occurrence BIGINT NOT NULL, -- -1 for a one-off
    window_starts BIGINT NOT NULL,
    window_ends BIGINT NOT NULL,
    standing TEXT NOT NULL,
    blocks TEXT NOT NULL,
    request TEXT NOT NULL,
    reason TEXT,
    starts BIGINT NOT NULL,
    ends BIGINT NOT NULL,
    PRIMARY KEY (reservation, occurrence)
);
CREATE INDEX bookings_by_end ON bookings (ends, starts);

CREATE TABLE events (
    number BIGINT PRIMARY KEY,
    at BIGINT NOT NULL,
    reservation BIGINT NOT NULL,
    text TEXT NOT NULL
);
CREATE INDEX events_by_reservation ON events (reservation);
