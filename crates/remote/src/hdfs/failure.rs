//! The client's errors and the name node's exceptions, in the user's terms.

use hdfs_native::HdfsError;
use keepone_base::Error;
use keepone_kerberos::Identity;

use super::Connection;

/// The name node's Java exception, without its package, and the first line of its message.
fn exception(error: &HdfsError) -> Option<(&str, &str)> {
    let (HdfsError::RPCError(class, message) | HdfsError::FatalRPCError(class, message)) = error
    else {
        return None;
    };
    Some((class.rsplit(['.', '$']).next()?, first_line(message)))
}

/// A Java stack trace follows it.
fn first_line(message: &str) -> &str {
    message.lines().next().unwrap_or_default()
}

/// An error in one line, for the log. A message about a token may quote it, and is left out.
pub fn summary(error: &HdfsError) -> String {
    match exception(error) {
        Some((class @ "InvalidToken", _)) => class.to_owned(),
        Some((class, message)) => format!("{class}: {message}"),
        None => first_line(&error.to_string()).to_owned(),
    }
}

pub fn is_exception(error: &HdfsError, class: &str) -> bool {
    exception(error).is_some_and(|(thrown, _)| thrown == class)
}

fn is_missing(error: &HdfsError) -> bool {
    match exception(error) {
        Some(("FileNotFoundException" | "ParentNotDirectoryException", _)) => true,
        // So it reports a path that leads through a file.
        Some(("AccessControlException", message)) => message.contains("is not a directory"),
        _ => matches!(error, HdfsError::FileNotFound(_)),
    }
}

pub fn if_present<T>(outcome: Result<T, HdfsError>) -> Result<Option<T>, HdfsError> {
    match outcome {
        Err(cause) if is_missing(&cause) => Ok(None),
        outcome => outcome.map(Some),
    }
}

impl Connection {
    /// The client does not say whether the ticket was at fault, so this looks at it.
    fn failed_login(&self, said: impl Fn(&str) -> String, otherwise: &str) -> Error {
        match self.kerberos.as_ref().map(Identity::require_ticket) {
            Some(Err(error)) => Error::new(error.kind(), said(&error.to_string())),
            _ => Error::storage(said(otherwise)),
        }
    }

    pub(super) fn failed<'a>(
        &'a self,
        action: &'a str,
        path: &'a str,
    ) -> impl FnOnce(HdfsError) -> Error + 'a {
        move |cause| {
            let said = |reason: &str| format!("cannot {action} {}: {reason}", self.url(path));
            let sign_in = "run kinit, and check that HADOOP_CONF_DIR has the cluster's settings";
            let error = match (&cause, exception(&cause)) {
                (HdfsError::AlreadyExists(_), _) => Error::conflict(said("it exists")),
                _ if is_missing(&cause) => Error::conflict(said("no such file or folder")),
                (
                    HdfsError::FatalRPCError(..),
                    Some(("AccessControlException" | "SaslException", message)),
                ) => Error::storage(said(&format!("{message}; {sign_in}"))),
                (_, Some(("AccessControlException", message))) => Error::denied(said(&format!(
                    "{message}; check the user (HADOOP_USER_NAME, or the Kerberos ticket)"
                ))),
                (_, Some(("InvalidPathException" | "PathComponentTooLongException", message))) => {
                    Error::refused(said(message))
                }
                (_, Some(("InvalidToken", _))) => Error::storage(said(&format!(
                    "the delegation token is not valid; {sign_in}"
                ))),
                (_, Some((class, message))) => Error::storage(said(&format!("{class}: {message}"))),
                (HdfsError::IOError(cause), _) => Error::storage(said(&format!(
                    "cannot reach HDFS ({cause}); check the host and the port, or HADOOP_CONF_DIR for a name service"
                ))),
                (HdfsError::GSSAPIError(_, _, reason) | HdfsError::SASLError(reason), _) => {
                    self.failed_login(said, &format!("the login failed ({reason}); {sign_in}"))
                }
                (HdfsError::NoSASLMechanism, _) => {
                    self.failed_login(said, &format!("it demands Kerberos; {sign_in}"))
                }
                (HdfsError::UnsupportedFeature(what), _) if what.contains("encryption zone") => {
                    Error::refused(said(
                        "it is in an encryption zone, which keepone cannot read or write",
                    ))
                }
                _ => Error::storage(said(first_line(&cause.to_string()))),
            };
            let error = error.in_file(self.url(path));
            // The name node quotes a token that it does not accept.
            if is_exception(&cause, "InvalidToken") {
                return error;
            }
            error.caused_by(cause)
        }
    }
}
