//! Asking Glue until it answers. It throttles often, and a batch's items fail one by one.

use std::sync::Arc;

use keepone_base::{Error, Result, printable};
use keepone_remote::{GlueFault, GlueService};
use serde_json::{Value, json};

use super::GlueAddress;
use super::records::{list, text};
use crate::patience::Patience;

pub const NOT_FOUND: &str = "EntityNotFoundException";
pub const EXISTS: &str = "AlreadyExistsException";
pub const CHANGED_MEANWHILE: &str = "ConcurrentModificationException";

const THROTTLED: [&str; 3] = [
    "ThrottlingException",
    "TooManyRequestsException",
    "RequestLimitExceeded",
];
/// Other codes that mean "try again".
const PASSING: [&str; 5] = [
    CHANGED_MEANWHILE,
    "InternalFailure",
    "InternalServiceException",
    "OperationTimeoutException",
    "ResourceNotReadyException",
];
const BAD_CREDENTIALS: [&str; 3] = [
    "ExpiredTokenException",
    "InvalidSignatureException",
    "UnrecognizedClientException",
];
const CHECK_CREDENTIALS: &str =
    "check the credentials (AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, AWS_PROFILE, or a role)";

/// An action on many partitions.
pub struct Batch {
    pub action: &'static str,
    /// The request's field for the items.
    pub items: &'static str,
    pub most_items: usize,
    /// The field of an item that names its partition, and that of an error.
    pub values_in_item: &'static str,
    pub values_in_error: &'static str,
    /// The code which says that an item needs nothing.
    pub harmless: &'static str,
}

/// Requests about one table.
pub struct Requests {
    pub service: Arc<dyn GlueService>,
    pub address: GlueAddress,
}

impl Requests {
    /// A request's fields, with those that name the table.
    pub fn about_table(&self, mut fields: Value) -> Value {
        fields["TableName"] = json!(self.address.table);
        fields
    }

    pub fn call(&self, action: &str, fields: Value) -> Result<Value> {
        let reply = self.call_unless(action, fields, None, is_passing)?;
        Ok(reply.unwrap_or_default())
    }

    /// `None` if Glue answers with the code `expected`.
    pub fn call_expecting(
        &self,
        action: &str,
        fields: Value,
        expected: &str,
    ) -> Result<Option<Value>> {
        self.call_unless(action, fields, Some(expected), is_passing)
    }

    /// For what a commit can do without. It waits out throttling, but no other failure.
    /// `None` if there is no such thing.
    pub fn call_if_possible(&self, action: &str, fields: Value) -> Result<Option<Value>> {
        self.call_unless(action, fields, Some(NOT_FOUND), is_throttling)
    }

    /// Sends all the items, and again those that fail for a passing reason.
    pub fn call_for_each(&self, batch: &Batch, items: &[Value]) -> Result<()> {
        for items in items.chunks(batch.most_items) {
            let mut pending: Vec<&Value> = items.iter().collect();
            let mut patience = self.patience();
            loop {
                let reply = self.call(
                    batch.action,
                    self.about_table(json!({batch.items: pending})),
                )?;
                let errors: Vec<&Value> = list(&reply["Errors"])
                    .iter()
                    .filter(|error| code_of(error) != batch.harmless)
                    .collect();
                let Some(first) = errors.first() else {
                    break;
                };
                let is_about = |error: &Value, item: &Value| {
                    error[batch.values_in_error] == item[batch.values_in_item]
                };
                let lasting = errors.iter().find(|error| {
                    !is_passing_code(code_of(error))
                        || !pending.iter().any(|item| is_about(error, item))
                });
                if let Some(error) = lasting {
                    return Err(self.item_failed(batch, error));
                }

                let count_before = pending.len();
                pending.retain(|item| errors.iter().any(|error| is_about(error, item)));
                if pending.len() < count_before {
                    patience = self.patience();
                }
                if !patience.pause() {
                    return Err(self.item_failed(batch, first));
                }
            }
        }
        Ok(())
    }

    pub fn patience(&self) -> Patience {
        Patience::new(self.service.max_retries())
    }

    pub fn failed(&self, action: &str, cause: &str) -> Error {
        Error::storage(self.message(action, cause))
    }

    fn call_unless(
        &self,
        action: &str,
        mut fields: Value,
        expected: Option<&str>,
        is_retried: fn(&GlueFault) -> bool,
    ) -> Result<Option<Value>> {
        fields["DatabaseName"] = json!(self.address.database);
        if let Some(account) = &self.address.account {
            fields["CatalogId"] = json!(account);
        }
        let mut patience = self.patience();
        loop {
            tracing::debug!(table = %self.address, action, "calling Glue");
            let reply = self.service.send(action, fields.to_string().into_bytes());
            let fault = match reply.and_then(|body| parse(&body)) {
                Ok(reply) => return Ok(Some(reply)),
                Err(GlueFault::Answer { code, .. }) if expected == Some(&code) => return Ok(None),
                Err(fault) => fault,
            };
            if !is_retried(&fault) || !patience.pause() {
                return Err(self.explain(action, fault));
            }
        }
    }

    fn explain(&self, action: &str, fault: GlueFault) -> Error {
        match fault {
            GlueFault::NoAnswer(cause) => self.failed(
                action,
                &format!("{cause}; check the region, the endpoint and the network"),
            ),
            GlueFault::NoCredentials(cause) => self.failed(
                action,
                &format!("found no usable credentials ({cause}); {CHECK_CREDENTIALS}"),
            ),
            GlueFault::Answer { status, code, .. } if code.is_empty() => self.failed(
                action,
                &format!("the endpoint answered with the status {status}, and not as Glue does"),
            ),
            GlueFault::Answer { code, message, .. } => self.refusal(action, &code, &message),
        }
    }

    fn item_failed(&self, batch: &Batch, error: &Value) -> Error {
        let message = text(&error["ErrorDetail"]["ErrorMessage"]);
        let message = format!("{message} (the partition {})", error[batch.values_in_error]);
        self.refusal(batch.action, code_of(error), &message)
    }

    fn refusal(&self, action: &str, code: &str, message: &str) -> Error {
        let answer = format!("{code}, {}", message.trim_end_matches('.'));
        // The statistics of a table or a partition go by the permissions for that.
        let permission = action.replace("ColumnStatisticsFor", "");
        let remedy = match code {
            "AccessDeniedException" => {
                format!("allow glue:{permission}, in IAM and in any Lake Formation")
            }
            _ if BAD_CREDENTIALS.contains(&code) => CHECK_CREDENTIALS.to_owned(),
            _ => return self.failed(action, &answer),
        };
        Error::denied(self.message(action, &format!("{answer}; {remedy}")))
    }

    fn message(&self, action: &str, cause: &str) -> String {
        format!(
            "Glue failed in {action} for {}: {}",
            self.address,
            printable(cause)
        )
    }
}

/// A reply with nothing to say may have no body.
fn parse(body: &[u8]) -> Result<Value, GlueFault> {
    if body.is_empty() {
        return Ok(json!({}));
    }
    let reply = serde_json::from_slice(body).ok().filter(Value::is_object);
    reply.ok_or_else(|| GlueFault::NoAnswer("the reply is not Glue's JSON".to_owned()))
}

fn code_of(error: &Value) -> &str {
    text(&error["ErrorDetail"]["ErrorCode"])
}

fn is_throttling(fault: &GlueFault) -> bool {
    matches!(fault, GlueFault::Answer { status, code, .. } if *status == 429 || THROTTLED.contains(&code.as_str()))
}

fn is_passing(fault: &GlueFault) -> bool {
    match fault {
        GlueFault::Answer { status, code, .. } => {
            *status >= 500 || *status == 429 || is_passing_code(code)
        }
        GlueFault::NoAnswer(_) => true,
        GlueFault::NoCredentials(_) => false,
    }
}

fn is_passing_code(code: &str) -> bool {
    THROTTLED.contains(&code) || PASSING.contains(&code)
}
