//! Telling a fault of a file from a doubt about how it is meant.

/// What refusals say where a file has two readings, and only an option can choose.
const QUESTIONS: [&str; 9] = [
    "give --batch-null",
    "give --batch-escape",
    "give --batch-encoding",
    "with --date-order",
    "with --decimal-mark",
    "is not an encoding",
    "schemas.enable=true",
    "set binary.handling.mode",
    "set AddColumnName",
];

/// Whether a refusal asks how to read a file that may well be sound. Setting its rows aside would
/// hide the question, and might let the rest of the file be misread.
pub fn asks_how_to_read(refusal: &str) -> bool {
    QUESTIONS.iter().any(|question| refusal.contains(question))
}
