//! The general route to a box: making one, calling its methods, reading and writing its fields.

use nyash_model::hir::FunctionKind;
use nyash_model::{BoxId, FunctionId, LibraryParent, Symbol};

use crate::protocol::{method, refusal};
use crate::{Access, Callee, ClassId, ErrorKind, Outcome, Raised, Record, Selector, Session, Tag, Value};

impl Session {
    /// `new X(args)`
    pub fn ny_new_box(&self, class: ClassId, args: &[Value]) -> Outcome {
        let behaviour = &self.runtime().class(class).behaviour;
        let this = behaviour.instantiate(self, class, args)?;
        if let Some(lifecycle) = behaviour.lifecycle() {
            lifecycle.on_birth(self, &this)?;
        }
        Ok(this)
    }

    /// The class that a provider gives that name, or NameError.
    pub fn provided_class(&self, name: &str) -> Result<ClassId, Raised> {
        let runtime = self.runtime();
        runtime
            .registry()
            .get_class(name)
            .ok_or_else(|| self.raise(ErrorKind::Name, runtime.explain_missing_box(name)))
    }

    /// `[a, b]`, which is built by `new` and `push` if a provider with storage of its own has taken ArrayBox.
    pub fn array_literal(&self, elements: impl Iterator<Item = Value>) -> Outcome {
        let Some(class) = self.replaced_array else { return self.list(elements) };
        let elements: Vec<_> = elements.collect();
        let array = self.ny_new_box(class, &[])?;
        elements.chunks(1).try_for_each(|element| self.call_method(&array, "push", element).map(drop))?;
        Ok(array)
    }

    /// `receiver.name(args)`, as the program wrote it.
    #[cfg_attr(not(target_family = "wasm"), inline(always))]
    pub fn ny_call_method(&self, receiver: &Value, selector: Selector, args: &[Value]) -> Outcome {
        match self.cached_method(receiver.class(), selector, args.len()) {
            // Spelled out, so that it is inlined where a host knows how many arguments there are.
            Callee::Declared(function) => {
                Value::with_first(receiver, args, |inputs| self.call_function(function, inputs))
            }
            callee => self.invoke(callee, receiver, &self.program()[selector.name], selector.from, args),
        }
    }

    /// `receiver.name(args)`, from outside any box.
    pub fn call_method(&self, receiver: &Value, name: &str, args: &[Value]) -> Outcome {
        self.invoke(
            self.runtime().resolve_method(receiver.class(), name, args.len(), None),
            receiver,
            name,
            None,
            args,
        )
    }

    /// [`Self::call_method`], for a method that a rule of the language calls, such as `keys` for a loop.
    #[inline]
    pub(crate) fn call_protocol(&self, receiver: &Value, name: &'static str, args: &[Value]) -> Outcome {
        self.invoke(self.protocol_method(receiver.class(), name, args.len()), receiver, name, None, args)
    }

    #[inline]
    fn invoke(
        &self,
        callee: Callee,
        receiver: &Value,
        name: &str,
        from: Option<BoxId>,
        args: &[Value],
    ) -> Outcome {
        match callee {
            Callee::Declared(function) => self.call_declared(function, receiver, args),
            Callee::Native(method) => method.call(self, receiver, args),
            Callee::Field(access) => self.call_value(&self.read(access, receiver, name, from)?, args),
            Callee::Parent(parent, method) => {
                method.call(self, &self.parent_instance(receiver, parent)?, args)
            }
            Callee::Missing => Err(self.missing(receiver, name, Some(args.len()), from)),
        }
    }

    #[inline]
    pub(crate) fn call_declared(&self, function: FunctionId, this: &Value, args: &[Value]) -> Outcome {
        Value::with_first(this, args, |inputs| self.call_function(function, inputs))
    }

    /// `callee(args)`
    #[inline]
    pub fn call_value(&self, callee: &Value, args: &[Value]) -> Outcome {
        let Some(id) = callee.as_function() else {
            return Err(self.refuse(refusal::callee, callee));
        };
        match self.program()[id].kind {
            FunctionKind::Plain => self.call_function(id, args),
            FunctionKind::Lambda => self.call_declared(id, callee, args),
            FunctionKind::Method => self.call_declared(id, &slots_of(callee).capture(0), args),
        }
    }

    /// `name(args)`, from outside any box: a top-level function, or else one of the library.
    pub fn call_named(&self, name: &str, args: &[Value]) -> Outcome {
        match self.top_level_function(name, args.len())? {
            Some(function) => self.call_function(function, args),
            None => self.call_extern(name, args),
        }
    }

    /// The function, if the program has any of that name. It raises if none of those takes that many arguments.
    #[inline]
    pub fn top_level_function(&self, name: &str, arity: usize) -> Result<Option<FunctionId>, Raised> {
        let named = self.runtime().functions_named(name);
        let with_arity = |arity| named.iter().copied().find(|&id| self.program()[id].takes.accepts(arity));
        match with_arity(arity) {
            None if !named.is_empty() => {
                Err(self.wrong_arity(name, arity, |arity| with_arity(arity).is_some()))
            }
            None => Ok(self.program().function_id(name, arity)),
            found => Ok(found),
        }
    }

    /// A library function by its dotted name.
    pub fn call_extern(&self, name: &str, args: &[Value]) -> Outcome {
        match self.runtime().registry().get_extern(name, args.len()) {
            Some(function) => function.call(self, &Value::NULL, args),
            None => {
                let (kind, message) = self.runtime().explain_missing_extern(name, args.len());
                Err(self.raise(kind, message))
            }
        }
    }

    /// `from P.method(args)` for a library parent, or its constructor without a method.
    pub fn call_parent(
        &self,
        this: &Value,
        parent: Symbol,
        method: Option<Symbol>,
        args: &[Value],
    ) -> Outcome {
        let program = self.program();
        self.expect_alive(this)?;
        let parents =
            self.runtime().declared_box(this.class()).map_or(&[][..], |id| &program[id].library_parents);
        let Some(parent) = parents.iter().find(|known| known.name == parent) else {
            return Err(
                self.raise(ErrorKind::Type, format!("{} is no {}", self.type_name(this), &program[parent]))
            );
        };
        match method {
            Some(method) => self.call_method(&self.parent_instance(this, parent)?, &program[method], args),
            None => self.make_parent(this, parent, args).map(|_| Value::NULL),
        }
    }

    fn parent_instance(&self, this: &Value, parent: &LibraryParent) -> Outcome {
        let instance = slots_of(this).get(parent.slot);
        if instance.is_null() { self.make_parent(this, parent, &[]) } else { Ok(instance) }
    }

    fn make_parent(&self, this: &Value, parent: &LibraryParent, args: &[Value]) -> Outcome {
        let instance = self.ny_new_box(self.provided_class(&self.program()[parent.name])?, args)?;
        slots_of(this).replace(parent.slot, instance.clone());
        Ok(instance)
    }

    /// `receiver.name`
    pub fn get_field(&self, receiver: &Value, selector: Selector) -> Outcome {
        let access = self.cached_field(receiver.class(), selector);
        self.read(access, receiver, &self.program()[selector.name], selector.from)
    }

    /// `receiver.name`, from outside any box.
    pub fn get_field_named(&self, receiver: &Value, name: &str) -> Outcome {
        self.read(self.runtime().resolve_field(receiver.class(), name, None), receiver, name, None)
    }

    fn read(&self, access: Access, receiver: &Value, name: &str, from: Option<BoxId>) -> Outcome {
        match access {
            Access::Slot(slot) | Access::WeakSlot(slot) | Access::Part(slot) => {
                Ok(slots_of(receiver).get(slot))
            }
            Access::Property(getter) => self.call_function(getter, std::slice::from_ref(receiver)),
            Access::BoundMethod(method) => Ok(self.closure(method, [receiver.clone()].into_iter())),
            Access::Entry => {
                let key = [self.text(name)?];
                let value = self.call_method(receiver, method::GET, &key)?;
                if value.is_null() && !self.truth(&self.call_method(receiver, method::HAS, &key)?)? {
                    let hint = self.runtime().method_habit(receiver.class(), name).unwrap_or_default();
                    let message =
                        format!("{} has no entry or method `{name}`{hint}", self.type_name(receiver));
                    return Err(self.raise(ErrorKind::Name, message));
                }
                Ok(value)
            }
            Access::Missing => Err(self.missing(receiver, name, None, from)),
        }
    }

    /// `receiver.name = value`
    pub fn set_field(&self, receiver: &Value, selector: Selector, value: Value) -> Result<(), Raised> {
        let access = self.cached_field(receiver.class(), selector);
        self.assign(access, receiver, &self.program()[selector.name], selector.from, value)
    }

    /// `receiver.name = value`, from outside any box.
    pub fn set_field_named(&self, receiver: &Value, name: &str, value: Value) -> Result<(), Raised> {
        self.assign(self.runtime().resolve_field(receiver.class(), name, None), receiver, name, None, value)
    }

    #[inline]
    fn assign(
        &self,
        access: Access,
        receiver: &Value,
        name: &str,
        from: Option<BoxId>,
        value: Value,
    ) -> Result<(), Raised> {
        match access {
            Access::Slot(slot) => drop(slots_of(receiver).replace(slot, value)),
            Access::WeakSlot(slot) => drop(slots_of(receiver).replace(slot, self.weaken(&value)?)),
            Access::Entry => drop(self.call_method(receiver, method::SET, &[self.text(name)?, value])?),
            Access::Part(_) | Access::Property(_) => {
                let message = format!("`{name}` of {} cannot be assigned", self.type_name(receiver));
                return Err(self.raise(ErrorKind::Type, message));
            }
            Access::BoundMethod(_) => {
                let message = format!("`{name}` is a method of {}, not a field", self.type_name(receiver));
                return Err(self.raise(ErrorKind::Name, message));
            }
            Access::Missing => return Err(self.missing(receiver, name, None, from)),
        }
        Ok(())
    }

    /// The public stored fields of a declared box that is alive, or nothing for any other value.
    pub fn public_fields(&self, value: &Value) -> Option<Vec<(&str, Value)>> {
        let program = self.program();
        let declaration =
            &program[self.runtime().declared_box(value.class()).filter(|&id| !program[id].is_builtin)?];
        let fields = (0..).zip(declaration.fields.iter());
        let public = fields.filter(|(_, field)| !field.weak && !field.hidden && field.private_to.is_none());
        Some(public.map(|(slot, field)| (&program[field.name], slots_of(value).get(slot))).collect())
    }

    /// The `fini()` that every box has: runs its finaliser now, unless it has run, and raises any error of that. It does
    /// nothing to a static box, a variant or a value of a built-in type, which code takes to live on.
    pub fn finalise(&self, value: &Value) -> Result<(), Raised> {
        let declaration = self.runtime().declared_box(value.class()).map(|id| &self.program()[id]);
        if declaration.is_some_and(|declaration| declaration.is_builtin) {
            return self.call_protocol(value, "fini", &[]).map(drop);
        }
        if declaration.is_some_and(|declaration| declaration.is_static)
            || value.class().is_builtin()
            || value.tag() == Tag::Variant
        {
            return Ok(());
        }
        self.finalise_box(value)
    }

    /// The instances of a declared box's library parents that are data: plain values and collections.
    /// One that has not been used yet is as `new` gives it.
    pub fn delegated_data(&self, value: &Value) -> Result<Vec<Value>, Raised> {
        let (runtime, program) = (self.runtime(), self.program());
        let parents = runtime.declared_box(value.class()).map_or(&[][..], |id| &program[id].library_parents);
        let is_data = |&class: &ClassId| class <= ClassId::LIST || runtime.iteration(class).is_collection();
        let mut data = Vec::new();
        for parent in parents {
            if let Some(class) = runtime.registry().get_class(&program[parent.name]).filter(is_data) {
                let instance = slots_of(value).get(parent.slot);
                data.push(if instance.is_null() { self.ny_new_box(class, &[])? } else { instance });
            }
        }
        Ok(data)
    }

    /// Raises UseAfterFini for a declared box that is finalised.
    pub fn expect_alive(&self, value: &Value) -> Result<(), Raised> {
        match self.runtime().class(value.class()).kind {
            crate::ClassKind::Dead(_) => {
                Err(self
                    .raise(ErrorKind::UseAfterFini, format!("this {} is finalised", self.type_name(value))))
            }
            _ => Ok(()),
        }
    }

    /// `value.is(name)`
    pub fn is(&self, value: &Value, name: &str) -> bool {
        self.runtime().conforms(value.class(), name)
    }

    pub fn type_name(&self, value: &Value) -> &str {
        &self.runtime().class(value.class()).name
    }

    #[cold]
    fn missing(&self, receiver: &Value, name: &str, arity: Option<usize>, from: Option<BoxId>) -> Raised {
        let (kind, message) = self.runtime().explain_missing(receiver.class(), name, arity, from);
        self.raise(kind, message)
    }
}

pub(crate) fn slots_of(value: &Value) -> &Record {
    value.as_record().expect("its class has slots")
}
