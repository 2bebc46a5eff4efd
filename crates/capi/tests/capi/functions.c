/* The host's functions, and functions that it holds.
 * Its argument is a NyBackend. It prints "ok", or aborts at the first assertion that fails. */

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "nyash.h"

#define OK(call) assert((call) == NY_STATUS_OK)

static const char SOURCE[] =
    "box Cat { fini() { try { next(0) } catch { } } }\n"
    "global cat = new Cat()\n"
    "function count(n) { local x = 0; for i in 0..n { x = next(x) } return x }\n"
    "function why(f) { try { f() } catch (e) { return f'{e.kind()}: {e.message()}' } }\n"
    "function box_for_data() { return why(fn() { next([1]) }) }\n"
    "function wrong_result() { return why(fn() { next('one') }) }\n"
    "function refused() { return why(fn() { refuse() }) }\n"
    "function passed_on() { return why(fn() { apply(fn() { throw new ErrorBox('deep', 'Mine') }) }) }\n"
    "function identity() { local a = [1]; return apply(fn() { a }) == a and same(a) == a }\n"
    "function copies() { return same('text') == 'text' and same(new BufferBox(3)).length() == 3 }\n"
    "function released() { local c = new Cat(); same(c); apply(fn() { c }) }\n"
    "function work() { return next(1) }\n"
    "function in_worker() { return why(fn() { await WorkerBox.run(work) }) }\n"
    "function quit() { apply(fn() { exit(3) }) }\n";
static const NyBytes NONE = {0};

static NySession *session;

/* It says that it gives integers, but gives a string back as it is. */
static bool next(const NySession *caller, void *calls, const NyValue *args, NyValue *result) {
    assert(caller == session);
    ++*(long *)calls;
    *result = args[0];
    result->integer++;
    return true;
}

static bool same(const NySession *caller, void *data, const NyValue *args, NyValue *result) {
    (void)data;
    if (args[0].tag == NY_TAG_HANDLE) OK(ny_gc_retain(caller, args[0].handle));
    *result = args[0];
    return true;
}

static bool apply(const NySession *caller, void *data, const NyValue *args, NyValue *result) {
    (void)data;
    uint32_t id;
    OK(ny_method_id(caller, "any", &id));
    assert(ny_session_end(caller) == NY_STATUS_BAD_ARGUMENTS);
    NyBytes reply;
    return ny_call(caller, args[0].handle, NONE, &reply) == NY_STATUS_OK &&
           ny_tlv_decode(caller, reply, result) == NY_STATUS_OK;
}

static bool refuse(const NySession *caller, void *data, const NyValue *args, NyValue *result) {
    (void)caller, (void)data, (void)args;
    *result = (NyValue){.tag = NY_TAG_STRING, .bytes = {(const uint8_t *)"no", 2}};
    return false;
}

static NyValue call(const char *name) {
    NyBytes reply;
    NyValue result;
    OK(ny_call_function(session, name, NONE, &reply));
    OK(ny_tlv_decode(session, reply, &result));
    return result;
}

static bool says(const char *name, const char *text) {
    NyBytes said = call(name).bytes;
    return said.size == strlen(text) && memcmp(said.data, text, said.size) == 0;
}

int main(int argc, char **argv) {
    assert(argc == 2);
    long calls = 0;
    NyRuntimeOptions options = {.backend = (uint32_t)atoi(argv[1])};
    NyFunction functions[] = {
        {.name = "next", .arity = 1, .callback = next, .data = &calls, .result = NY_TAG_INTEGER},
        {.name = "same", .arity = 1, .callback = same, .uses_handles = true},
        {.name = "apply", .arity = 1, .callback = apply, .uses_handles = true},
        {.name = "refuse", .callback = refuse},
    };
    NyRuntime *runtime;
    NyFunction bad[] = {{.name = "f"}, {.callback = same}, {.name = "f", .callback = same, .result = NY_TAG_HANDLE}};
    for (size_t i = 0; i < 3; i++) {
        assert(ny_runtime_new_with_functions("f", "", NULL, &bad[i], 1, &runtime, NULL) == NY_STATUS_BAD_ARGUMENTS);
    }
    OK(ny_runtime_new_with_functions("functions.nyash", SOURCE, &options, functions, 4, &runtime, NULL));
    OK(ny_session_new(runtime, NULL, &session, NULL));

    NyHandle count;
    NyBytes args, reply;
    NyValue value = {.tag = NY_TAG_INTEGER, .integer = 10000};
    assert(ny_function(session, "count", 2, &count) == NY_STATUS_RAISED);
    assert(ny_function(session, "absent", 0, &count) == NY_STATUS_RAISED);
    OK(ny_function(session, "count", 1, &count));
    OK(ny_tlv_encode(session, &value, 1, &args));
    OK(ny_call(session, count, args, &reply));
    OK(ny_tlv_decode(session, reply, &value));
    assert(value.integer == 10000 && calls == 10000);
    assert(ny_call(session, count, NONE, NULL) == NY_STATUS_RAISED);
    OK(ny_gc_release(session, count));
    assert(ny_call(session, count, args, NULL) == NY_STATUS_BAD_HANDLE);

    assert(says("box_for_data", "TypeError: argument 1 of `next`: expected a plain value, not ArrayBox"));
    assert(says("wrong_result", "TypeError: the host's `next` gave a value of the tag 6"));
    assert(says("refused", "PluginError: no"));
    assert(says("passed_on", "Mine: deep"));
    assert(says("in_worker", "PluginError: the host's `next`: a worker cannot call it"));
    assert(call("identity").integer && call("copies").integer);
    assert(ny_call_function(session, "quit", NONE, NULL) == NY_STATUS_EXITED);

    calls = 0;
    OK(ny_call_function(session, "released", NONE, NULL));
    assert(calls == 1);
    ny_session_free(session);
    assert(calls == 2);
    ny_runtime_free(runtime);
    puts("ok");
    return 0;
}
