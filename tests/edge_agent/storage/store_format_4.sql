-- A store as format 4 writes it. Every release must open this, so it never changes.
PRAGMA application_id = 1212242501;
PRAGMA user_version = 4;
CREATE TABLE facts (name TEXT PRIMARY KEY, value NOT NULL) WITHOUT ROWID;
CREATE TABLE stations (station INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE);
CREATE TABLE readings (
    second INTEGER, station INTEGER,
    pm25 REAL, pm10 REAL, so2 REAL, no2 REAL, o3 REAL, co REAL, temperature REAL, dew_point REAL,
    pressure REAL, rain REAL, wind_speed REAL, wind_direction REAL,
    PRIMARY KEY (second, station)
) WITHOUT ROWID;
CREATE TABLE hours (
    hour INTEGER, station INTEGER,
    pm25 REAL, pm10 REAL, so2 REAL, no2 REAL, o3 REAL, co REAL, temperature REAL, dew_point REAL,
    pressure REAL, rain REAL, wind_speed REAL, wind_direction REAL,
    PRIMARY KEY (hour, station)
) WITHOUT ROWID;
CREATE TABLE unsettled (hour INTEGER PRIMARY KEY);
CREATE TABLE roster (id TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE weather (
    hour INTEGER, known INTEGER, station INTEGER, temperature REAL, dew_point REAL,
    pressure REAL, rain REAL, wind_speed REAL, wind_direction REAL,
    temperature_issued INTEGER, dew_point_issued INTEGER, pressure_issued INTEGER,
    rain_issued INTEGER, wind_speed_issued INTEGER, wind_direction_issued INTEGER,
    PRIMARY KEY (hour, station, known)
) WITHOUT ROWID;
CREATE TABLE means (
    day INTEGER, area TEXT, pm25 BLOB, pm10 BLOB, so2 BLOB, no2 BLOB, o3 BLOB, co BLOB,
    PRIMARY KEY (day, area)
) WITHOUT ROWID;
CREATE TABLE fixed (hour INTEGER PRIMARY KEY);
INSERT INTO roster VALUES ('007');
INSERT INTO facts VALUES
    ('identity', '0123456789ab'), ('closed', 475000), ('served', 475000), ('horizon', 474281),
    ('ring', 29);
INSERT INTO stations VALUES (0, '007');
INSERT INTO readings (second, station, pm25)
    VALUES (1710000000, 0, 12.5), (1710003600, 0, 20), (1710005400, 0, 40);
INSERT INTO hours (hour, station, pm25) VALUES (475000, 0, 12.5);
INSERT INTO unsettled VALUES (475001);
INSERT INTO weather (hour, known, station, wind_speed, wind_direction, wind_speed_issued)
    VALUES (475002, 474999, 0, 3, 315, NULL), (475002, 475000, 0, 4.5, NULL, 474998);
INSERT INTO means (day, area, no2) VALUES (19791, '0a1b2c3d4e5f',
    x'0000c07f0000c07f0000c07f0000c07f0000c07f0000c07f0000c07f0000c07f0000c07f0000c07f0000c07f0000c07f0000c07f0000c07f0000c07f0000fa41000022420000c07f0000c07f0000c07f0000c07f0000c07f0000c07f0000c07f');
INSERT INTO fixed VALUES (474999), (475000);
