//! The few functions of MIT's GSSAPI library that a client needs, as RFC 2744 declares them.
//!
//! Each handle has one owner, which releases it when it is dropped.

use std::ffi::{CString, c_char, c_int, c_void};
use std::fmt::{self, Display};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

use keepone_base::{Error, Result};

use crate::identity;

const LIBRARY: &str = "libgssapi_krb5.so.2";

/// 1.2.840.113554.1.2.2, the Kerberos mechanism.
const KERBEROS: &[u8] = b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x02";
/// 1.2.840.113554.1.2.2.1, names such as `hive/host@REALM`.
const PRINCIPAL_NAME: &[u8] = b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x02\x01";

/// The bits of a major status that mean failure.
const ERROR_BITS: u32 = 0xFFFF_0000;
const CONTINUE_NEEDED: u32 = 1;
const CREDENTIALS_EXPIRED: u32 = 11 << 16;
/// Kerberos's own code for it, as a minor status.
const TICKET_EXPIRED: u32 = 0x96C7_3A20;

const MAJOR_STATUS: c_int = 1;
const MINOR_STATUS: c_int = 2;
const FOR_INITIATING: c_int = 1;
const AS_LONG_AS_POSSIBLE: u32 = u32::MAX;

const MUTUAL: u32 = 2;
const NO_REPLAY: u32 = 4;
const IN_SEQUENCE: u32 = 8;
const CONFIDENTIALITY: u32 = 16;
const INTEGRITY: u32 = 32;

type Handle = *mut c_void;

#[repr(C)]
struct Buffer {
    length: usize,
    value: *const u8,
}

#[repr(C)]
struct Oid {
    length: u32,
    elements: *const u8,
}

#[repr(C)]
struct OidSet {
    count: usize,
    elements: *const Oid,
}

#[repr(C)]
struct StoreEntry {
    key: *const c_char,
    value: *const c_char,
}

#[repr(C)]
struct Store {
    count: u32,
    elements: *const StoreEntry,
}

/// Declares [`Library`]. Each function takes a place for its minor status first, and returns its major one.
macro_rules! functions {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {
        struct Library {
            $($name: unsafe extern "C" fn(minor: *mut u32, $($argument: $type),*) -> u32,)*
            _loaded: libloading::Library,
        }

        impl Library {
            fn load() -> Result<Self, libloading::Error> {
                // SAFETY: these are the functions' declared types, and the library is never unloaded.
                unsafe {
                    let loaded = libloading::Library::new(LIBRARY)?;
                    Ok(Self {
                        $($name: *loaded.get(stringify!($name))?,)*
                        _loaded: loaded,
                    })
                }
            }
        }
    };
}

functions! {
    gss_import_name(text: *const Buffer, kind: *const Oid, name: *mut Handle);
    gss_release_name(name: *mut Handle);
    gss_acquire_cred_from(
        name: Handle, seconds: u32, mechanisms: *const OidSet, usage: c_int, store: *const Store,
        credentials: *mut Handle, actual_mechanisms: *mut Handle, seconds_left: *mut u32
    );
    gss_release_cred(credentials: *mut Handle);
    gss_init_sec_context(
        credentials: Handle, context: *mut Handle, server: Handle, mechanism: *const Oid, flags: u32,
        seconds: u32, bindings: Handle, input: *const Buffer, actual_mechanism: *mut Handle,
        output: *mut Buffer, actual_flags: *mut u32, seconds_left: *mut u32
    );
    gss_delete_sec_context(context: *mut Handle, output: *mut Buffer);
    gss_wrap(
        context: Handle, encrypt: c_int, quality: u32, input: *const Buffer,
        is_encrypted: *mut c_int, output: *mut Buffer
    );
    gss_unwrap(
        context: Handle, input: *const Buffer, output: *mut Buffer,
        is_encrypted: *mut c_int, quality: *mut u32
    );
    gss_display_status(
        status: u32, kind: c_int, mechanism: *const Oid, position: *mut u32, text: *mut Buffer
    );
    gss_release_buffer(buffer: *mut Buffer);
}

impl Library {
    fn get() -> Result<&'static Self> {
        static LOADED: OnceLock<Result<Library, String>> = OnceLock::new();
        let explain = |cause: libloading::Error| match std::error::Error::source(&cause) {
            Some(reason) => reason.to_string(),
            None => cause.to_string(),
        };
        let loaded = LOADED.get_or_init(|| Self::load().map_err(explain));
        loaded.as_ref().map_err(|cause| {
            Error::refused(format_args!(
                "Kerberos needs the library {LIBRARY}, which cannot be loaded ({cause}); \
                 install libgssapi-krb5-2 on Debian, or krb5-libs on Red Hat"
            ))
        })
    }

    /// Makes one call, and gives its major status unless that is a failure.
    fn call(&self, function: impl FnOnce(*mut u32) -> u32) -> Result<u32, Failure> {
        let mut minor = 0;
        let major = function(&raw mut minor);
        if major & ERROR_BITS == 0 {
            return Ok(major);
        }
        // The major status mostly says no more than "Unspecified GSS failure".
        let message = match minor {
            0 => self.describe(major, MAJOR_STATUS),
            _ => self.describe(minor, MINOR_STATUS),
        };
        Err(Failure {
            is_expiry: major & ERROR_BITS == CREDENTIALS_EXPIRED || minor == TICKET_EXPIRED,
            message,
        })
    }

    fn describe(&self, status: u32, kind: c_int) -> String {
        let mut text = Output::new(self);
        // SAFETY: every pointer is to a live value, or null where that is allowed.
        unsafe {
            (self.gss_display_status)(&mut 0, status, kind, null(), &mut 0, &mut text.buffer)
        };
        String::from_utf8_lossy(&text.to_vec()).into_owned()
    }
}

/// What the library said of a call that failed.
pub(crate) struct Failure {
    pub is_expiry: bool,
    message: String,
}

impl Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl Buffer {
    /// Valid for as long as `bytes` is.
    fn of(bytes: &[u8]) -> Self {
        Self {
            length: bytes.len(),
            value: bytes.as_ptr(),
        }
    }
}

impl Oid {
    fn of(bytes: &'static [u8]) -> Self {
        Self {
            length: bytes.len() as u32,
            elements: bytes.as_ptr(),
        }
    }
}

/// A buffer that the library fills.
struct Output<'a> {
    library: &'a Library,
    buffer: Buffer,
}

impl<'a> Output<'a> {
    fn new(library: &'a Library) -> Self {
        let buffer = Buffer {
            length: 0,
            value: null(),
        };
        Self { library, buffer }
    }

    fn to_vec(&self) -> Vec<u8> {
        if self.buffer.value.is_null() {
            return Vec::new();
        }
        // SAFETY: the library put so many bytes there, and they stay until the drop.
        unsafe { std::slice::from_raw_parts(self.buffer.value, self.buffer.length) }.to_vec()
    }
}

impl Drop for Output<'_> {
    fn drop(&mut self) {
        // SAFETY: the buffer is empty, or the library's own.
        unsafe { (self.library.gss_release_buffer)(&mut 0, &mut self.buffer) };
    }
}

struct Name {
    library: &'static Library,
    handle: Handle,
}

impl Name {
    fn import(library: &'static Library, principal: &str) -> Result<Self> {
        let mut name = Self {
            library,
            handle: null_mut(),
        };
        let text = Buffer::of(principal.as_bytes());
        let kind = Oid::of(PRINCIPAL_NAME);
        // SAFETY: every pointer is to a live value.
        let imported = library.call(|minor| unsafe {
            (library.gss_import_name)(minor, &text, &kind, &mut name.handle)
        });
        match imported {
            Ok(_) => Ok(name),
            Err(failure) => Err(Error::refused(format_args!(
                "{principal:?} is no Kerberos principal: {failure}"
            ))),
        }
    }
}

impl Drop for Name {
    fn drop(&mut self) {
        // SAFETY: the handle is null, or this value's own.
        unsafe { (self.library.gss_release_name)(&mut 0, &mut self.handle) };
    }
}

/// A user's valid ticket.
pub(crate) struct Credentials {
    library: &'static Library,
    handle: Handle,
}

impl Credentials {
    /// From the given cache and keytab, or else from those of the environment.
    ///
    /// The outer error is for a missing library or a malformed name, and the inner for a missing ticket.
    pub fn acquire(
        principal: Option<&str>,
        cache_and_keytab: Option<(&str, &str)>,
    ) -> Result<Result<Self, Failure>> {
        let library = Library::get()?;
        let name = match principal {
            Some(principal) => Some(Name::import(library, principal)?),
            None => None,
        };
        let mut places = Vec::new();
        if let Some((cache, keytab)) = cache_and_keytab {
            places.push((c"ccache", CString::new(cache).map_err(Error::refused)?));
            places.push((
                c"client_keytab",
                CString::new(keytab).map_err(Error::refused)?,
            ));
        }
        let entry = |(key, value): &(&std::ffi::CStr, CString)| StoreEntry {
            key: key.as_ptr(),
            value: value.as_ptr(),
        };
        let entries: Vec<StoreEntry> = places.iter().map(entry).collect();
        let store = Store {
            count: entries.len() as u32,
            elements: entries.as_ptr(),
        };
        let mechanism = Oid::of(KERBEROS);
        let mechanisms = OidSet {
            count: 1,
            elements: &mechanism,
        };

        let mut credentials = Self {
            library,
            handle: null_mut(),
        };
        // Asking for it makes the library look for the ticket now, and not at the first login.
        let mut seconds_left = 0;
        // SAFETY: every pointer is to a live value, or null where that is allowed.
        let acquired = library.call(|minor| unsafe {
            (library.gss_acquire_cred_from)(
                minor,
                name.as_ref().map_or(null_mut(), |name| name.handle),
                AS_LONG_AS_POSSIBLE,
                &mechanisms,
                FOR_INITIATING,
                if entries.is_empty() { null() } else { &store },
                &mut credentials.handle,
                null_mut(),
                &mut seconds_left,
            )
        });
        Ok(match acquired {
            Ok(_) if seconds_left == 0 => Err(Failure {
                is_expiry: true,
                message: "the ticket has expired".to_owned(),
            }),
            Ok(_) => Ok(credentials),
            Err(failure) => Err(failure),
        })
    }
}

impl Drop for Credentials {
    fn drop(&mut self) {
        // SAFETY: the handle is null, or this value's own.
        unsafe { (self.library.gss_release_cred)(&mut 0, &mut self.handle) };
    }
}

/// A login to one server, and then the keys that protect the messages to and from it.
pub struct Context {
    library: &'static Library,
    handle: Handle,
    credentials: Credentials,
    server: Name,
    server_principal: String,
}

/// One turn of a login.
pub struct Step {
    /// For the server. It may be empty.
    pub token: Vec<u8>,
    /// The server has proved that it is who it should be.
    pub is_complete: bool,
}

impl Context {
    pub(crate) fn new(credentials: Credentials, server_principal: &str) -> Result<Self> {
        Ok(Self {
            library: credentials.library,
            handle: null_mut(),
            server: Name::import(credentials.library, server_principal)?,
            server_principal: server_principal.to_owned(),
            credentials,
        })
    }

    /// Answers the server's last token. The first step has an empty one.
    pub fn step(&mut self, from_server: &[u8]) -> Result<Step> {
        let library = self.library;
        let mut output = Output::new(library);
        // SAFETY: every pointer is to a live value, or null where that is allowed.
        let stepped = library.call(|minor| unsafe {
            (library.gss_init_sec_context)(
                minor,
                self.credentials.handle,
                &mut self.handle,
                self.server.handle,
                &Oid::of(KERBEROS),
                MUTUAL | NO_REPLAY | IN_SEQUENCE | CONFIDENTIALITY | INTEGRITY,
                0,
                null_mut(),
                &Buffer::of(from_server),
                null_mut(),
                &mut output.buffer,
                null_mut(),
                null_mut(),
            )
        });
        match stepped {
            Ok(major) => Ok(Step {
                token: output.to_vec(),
                is_complete: major & CONTINUE_NEEDED == 0,
            }),
            Err(failure) if failure.is_expiry => Err(identity::expired()),
            Err(failure) => Err(Error::storage(format_args!(
                "Kerberos cannot log in to {}: {failure}",
                self.server_principal
            ))),
        }
    }

    /// Signs a message, and encrypts it if asked.
    pub fn wrap(&mut self, message: &[u8], encrypt: bool) -> Result<Vec<u8>> {
        let library = self.library;
        let mut output = Output::new(library);
        let mut is_encrypted = 0;
        // SAFETY: every pointer is to a live value.
        let wrapped = library.call(|minor| unsafe {
            (library.gss_wrap)(
                minor,
                self.handle,
                c_int::from(encrypt),
                0,
                &Buffer::of(message),
                &mut is_encrypted,
                &mut output.buffer,
            )
        });
        match wrapped {
            Ok(_) if encrypt && is_encrypted == 0 => {
                Err(Error::storage("Kerberos cannot encrypt a message"))
            }
            Ok(_) => Ok(output.to_vec()),
            Err(failure) => Err(Error::storage(format_args!(
                "Kerberos cannot protect a message: {failure}"
            ))),
        }
    }

    /// The server's message, if it is whole, in its turn, and encrypted where it must be.
    pub fn unwrap(&mut self, wrapped: &[u8], must_be_encrypted: bool) -> Result<Vec<u8>> {
        let library = self.library;
        let mut output = Output::new(library);
        let mut is_encrypted = 0;
        // SAFETY: every pointer is to a live value, or null where that is allowed.
        let unwrapped = library.call(|minor| unsafe {
            (library.gss_unwrap)(
                minor,
                self.handle,
                &Buffer::of(wrapped),
                &mut output.buffer,
                &mut is_encrypted,
                null_mut(),
            )
        });
        let fault = match unwrapped {
            Ok(0) if must_be_encrypted && is_encrypted == 0 => "it is not encrypted".to_owned(),
            Ok(0) => return Ok(output.to_vec()),
            Ok(_) => "it is a repeat, or out of its turn".to_owned(),
            Err(failure) => failure.message,
        };
        Err(Error::storage(format_args!(
            "Kerberos rejects a message from the server: {fault}"
        )))
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if !self.handle.is_null() {
            // SAFETY: the handle is this value's own.
            unsafe { (self.library.gss_delete_sec_context)(&mut 0, &mut self.handle, null_mut()) };
        }
    }
}
