//! One request to the AWS Glue service. `keepone-catalog` knows what to ask, and when to ask again.

/// Glue in one region, with the credentials that S3 gets.
pub trait GlueService: Send + Sync {
    /// Signs and sends the JSON for an action such as `GetTable`, once, and gives the reply's.
    fn send(&self, action: &str, request: Vec<u8>) -> Result<Vec<u8>, GlueFault>;

    fn region(&self) -> &str;

    /// The storage option `max_retries`.
    fn max_retries(&self) -> usize;
}

/// Why a request failed. It holds nothing secret.
pub enum GlueFault {
    /// Glue said no. `code` is such as `EntityNotFoundException`, or empty.
    Answer {
        status: u16,
        code: String,
        message: String,
    },
    /// The request may or may not have been carried out.
    NoAnswer(String),
    NoCredentials(String),
}
