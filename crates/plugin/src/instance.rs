//! Who holds each instance of a plugin. In one session an instance has one box, which finalises it once.

use std::cell::{Cell, RefCell};
use std::ptr;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use nyash_kernel::{
    ClassId, ClassKind, Contents, ErrorKind, Iteration, NyashBox, Outcome, Printer, Raised, Session, Value,
};

use crate::library::InstanceKey;
use crate::port::{Buffers, Fault, Port};

/// What a session keeps for all its plugins.
#[derive(Default)]
pub(crate) struct Holdings {
    /// A WeakBox for the box of each live instance.
    boxes: RefCell<HashMap<InstanceKey, Value>>,
    /// Absent during a call. Raising may run a finaliser that makes another call, which then has its own.
    buffers: Cell<Option<Box<Buffers>>>,
}

/// The state of a plugin box.
pub(crate) struct Instance {
    pub port: Arc<Port>,
    pub holdings: Rc<Holdings>,
    /// Absent once it is finalised.
    id: Cell<Option<u32>>,
    /// For a collection, the plugin boxes that it has been given, and their identities. See [`Self::keep`].
    kept: RefCell<(Vec<Value>, HashSet<usize>)>,
}

/// How an instance came to the host.
#[derive(PartialEq)]
pub(crate) enum Origin {
    /// A plugin without state may give every birth the same id, so sessions can share such an instance.
    Born,
    Returned,
}

impl Holdings {
    pub fn of(session: &Session) -> Rc<Self> {
        session.local(Self::default)
    }

    #[inline]
    pub fn with_buffers<R>(&self, work: impl FnOnce(&mut Buffers) -> R) -> R {
        let mut buffers = self.buffers.take().unwrap_or_default();
        let result = work(&mut buffers);
        if !buffers.have_grown() {
            self.buffers.set(Some(buffers));
        }
        result
    }

    pub fn fini(&self, port: &Port, id: u32) -> Result<(), Fault> {
        self.with_buffers(|buffers| port.fini(buffers, id))
    }

    /// The box of an instance: the one that it has, or a new one.
    pub fn box_of(self: &Rc<Self>, session: &Session, port: &Arc<Port>, id: u32, origin: Origin) -> Outcome {
        let key = port.gate.key(id);
        if let Some(weak) = self.boxes.borrow().get(&key) {
            return Ok(session.upgrade(weak));
        }
        let refuse =
            |why| session.raise(ErrorKind::Plugin, format!("{} returned a {}{why}", port.library, port.name));
        let mut turn = port.gate.turn();
        if origin == Origin::Returned && turn.is_held(id) {
            drop(turn);
            return Err(refuse(" that belongs to another session"));
        }
        turn.hold(id);
        drop(turn);
        let Some(class) = class_of(session, port) else {
            _ = self.fini(port, id);
            return Err(refuse(", but that type has another provider"));
        };
        let (id, kept) = (Cell::new(Some(id)), RefCell::default());
        let instance = Instance { port: port.clone(), holdings: self.clone(), id, kept };
        let this = session.native_of(class, instance);
        let weak = session.weaken(&this)?;
        self.boxes.borrow_mut().insert(key, weak);
        Ok(this)
    }
}

fn class_of(session: &Session, port: &Port) -> Option<ClassId> {
    let runtime = session.runtime();
    let is_its_own = |&class: &ClassId| {
        !class.is_builtin()
            && matches!(&runtime.class(class).kind, ClassKind::Provided(id) if **id == *port.library)
    };
    runtime.registry().get_class(&port.name).filter(is_its_own)
}

impl Instance {
    #[inline]
    pub fn id(&self, session: &Session) -> Result<u32, Raised> {
        self.id.get().ok_or_else(|| {
            let Port { name, library, .. } = &*self.port;
            session.raise(ErrorKind::UseAfterFini, format!("this {name} of {library} is finalised"))
        })
    }

    /// A collection stores only the handles of its elements, so their boxes are kept alive for it. There is no telling
    /// when it has let one go.
    pub fn keep(&self, args: &[Value]) {
        let (boxes, identities) = &mut *self.kept.borrow_mut();
        let is_new = |arg: &&Value| {
            arg.state::<Self>().is_some_and(|arg| identities.insert(ptr::from_ref(arg).addr()))
        };
        boxes.extend(args.iter().filter(is_new).cloned());
    }

    pub fn finalise(&self, session: &Session) -> Result<(), Raised> {
        let Some(id) = self.id.take() else { return Ok(()) };
        let weak = self.holdings.boxes.borrow_mut().remove(&self.port.gate.key(id));
        drop(weak);
        self.holdings.fini(&self.port, id).map_err(|fault| fault.raise(session, &self.port, "fini"))
    }
}

impl NyashBox for Instance {
    // SAFETY: `kept` has a count for each of its boxes, and is not borrowed while any code runs.
    const CONTENTS: Contents<Self> = unsafe {
        Contents::new(
            |this, tracer| this.kept.borrow().0.iter().for_each(|kept| tracer.visit(kept)),
            |this, release| this.kept.take().0.into_iter().for_each(release),
        )
    };

    fn display(&self, this: &Value, printer: &mut Printer) -> Result<(), Raised> {
        let session = printer.session;
        let class = &session.runtime().class(this.class()).behaviour;
        if class.traits().iteration == Iteration::Indexed {
            let positions = 0..session.sequence_length(this)?;
            printer.container(this, "[", "]", positions, |printer, position| {
                printer.value(&session.sequence_item(this, position)?)
            })
        } else if class.lookup_method("toString", 0).is_some() {
            let shown = session.call_method(this, "toString", &[])?;
            session.nested(|| match shown.as_str() {
                Some(text) => printer.text(text),
                None => printer.value(&shown),
            })
        } else {
            printer.opaque(this);
            Ok(())
        }
    }
}
