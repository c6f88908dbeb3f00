//! The library's commands end to end, on tables in a store that can fail.

mod buckets;
mod deliveries;
mod engine;
mod faults;
mod index;
mod key_changes;
mod lake;
mod landing;
mod model;
mod properties;
mod rivals;
mod simulation;
mod snapshots;
mod time_zones;
mod upkeep;
