/* Every kind of value, and every mistake that a host can make without breaking C's own rules.
 * Its argument is a NyBackend. It prints "ok", or aborts at the first assertion that fails. */

#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "nyash.h"

#define OK(call) assert((call) == NY_STATUS_OK)

static const char SOURCE[] =
    "box Cat { name() { return 'Tama' } fini() { print('fini') } }\n"
    "box Kitten from Cat { }\n"
    "box Ring { birth() { me.next = me } }\n"
    "function same(x) { return x }\n"
    "function long() { return 'x' * 70000 }\n"
    "function quit() { exit(3) }\n"
    "function spin() { loop { } }\n";
static const NyBytes NONE = {0};

static NySession *session;

static NyValue round_trip(NyValue value) {
    NyBytes args, reply;
    OK(ny_tlv_encode(session, &value, 1, &args));
    OK(ny_call_function(session, "same", args, &reply));
    /* A reply is itself a message of arguments. */
    if (value.tag != NY_TAG_HANDLE) OK(ny_call_function(session, "same", reply, &reply));
    NyValue result;
    OK(ny_tlv_decode(session, reply, &result));
    assert(result.tag == value.tag);
    return result;
}

static void values(void) {
    round_trip((NyValue){.tag = NY_TAG_NULL});
    assert(round_trip((NyValue){.tag = NY_TAG_BOOL, .integer = 1}).integer == 1);
    assert(round_trip((NyValue){.tag = NY_TAG_INTEGER, .integer = INT64_MIN}).integer == INT64_MIN);
    assert(round_trip((NyValue){.tag = NY_TAG_FLOAT, .real = 0.1}).real == 0.1);
    NyBytes text = round_trip((NyValue){.tag = NY_TAG_STRING, .bytes = {(const uint8_t *)"a\0b", 3}}).bytes;
    assert(text.size == 3 && memcmp(text.data, "a\0b", 3) == 0);
    NyValue latin = {.tag = NY_TAG_BYTES, .bytes = {(const uint8_t *)"\xe9", 1}};
    assert(round_trip(latin).bytes.data[0] == 0xe9);

    NyBytes message;
    latin.tag = NY_TAG_STRING;
    assert(ny_tlv_encode(session, &latin, 1, &message) == NY_STATUS_BAD_UTF8);
    NyValue result;
    OK(ny_call_function(session, "long", NONE, &message));
    OK(ny_tlv_decode(session, message, &result));
    assert(result.bytes.size == 70000);
    assert(ny_tlv_encode(session, &result, 1, &message) == NY_STATUS_BAD_ARGUMENTS);
    NyBytes cut = {(const uint8_t *)"\1\0\1\0\3\0\x08\0\1", 9};
    assert(ny_call_function(session, "same", cut, NULL) == NY_STATUS_BAD_ARGUMENTS);
}

static void handles(void) {
    uint32_t cat, kitten, ring, name, absent;
    OK(ny_type_id(session, "Cat", &cat));
    OK(ny_type_id(session, "Kitten", &kitten));
    OK(ny_type_id(session, "Ring", &ring));
    OK(ny_method_id(session, "name", &name));
    OK(ny_method_id(session, "nmae", &absent));
    assert(ny_type_id(session, "Kiten", &cat) == NY_STATUS_BAD_TYPE && strstr(ny_session_error(session), "Kitten"));

    NyHandle box;
    assert(ny_new_box(session, 100000, NONE, &box) == NY_STATUS_BAD_TYPE);
    OK(ny_new_box(session, kitten, NONE, &box));
    OK(ny_call_method(session, box, cat, name, NONE, NULL));
    OK(ny_call_method(session, box, NY_ANY_TYPE, name, NONE, NULL));
    assert(ny_call_method(session, box, ring, name, NONE, NULL) == NY_STATUS_BAD_TYPE);
    assert(ny_call_method(session, box, cat, 0, NONE, NULL) == NY_STATUS_BAD_METHOD);
    assert(ny_call_method(session, box, cat, absent, NONE, NULL) == NY_STATUS_RAISED);
    NyValue again = round_trip((NyValue){.tag = NY_TAG_HANDLE, .handle = box});
    assert(again.type_id == kitten);
    OK(ny_gc_release(session, again.handle));

    OK(ny_gc_retain(session, box));
    OK(ny_gc_release(session, box));
    assert(ny_session_take_output(session, false).size == 0);
    OK(ny_gc_release(session, box));
    assert(ny_session_take_output(session, false).size == strlen("fini\n"));
    assert(ny_gc_release(session, box) == NY_STATUS_BAD_HANDLE);
    assert(ny_gc_retain(session, box) == NY_STATUS_BAD_HANDLE);
    assert(ny_call_method(session, box, cat, name, NONE, NULL) == NY_STATUS_BAD_HANDLE);

    size_t freed;
    OK(ny_new_box(session, ring, NONE, &box));
    OK(ny_gc_collect(session, &freed));
    assert(freed == 0);
    OK(ny_gc_release(session, box));
    OK(ny_gc_collect(session, &freed));
    assert(freed > 0);
}

static void nulls(void) {
    uint32_t id;
    assert(ny_session_run(NULL) == NY_STATUS_BAD_ARGUMENTS);
    assert(ny_type_id(session, NULL, &id) == NY_STATUS_BAD_ARGUMENTS);
    assert(ny_type_id(session, "Cat", NULL) == NY_STATUS_BAD_ARGUMENTS);
    assert(ny_call_function(session, "same", (NyBytes){NULL, 4}, NULL) == NY_STATUS_BAD_ARGUMENTS);
    ny_session_free(NULL);
    ny_runtime_free(NULL);
    ny_string_free(NULL);
    ny_interrupt(NULL);
}

static void *interrupt(void *interrupter) {
    ny_interrupt(interrupter);
    return NULL;
}

static void failures_at_the_end(const NyRuntimeOptions *options) {
    const char *source = "box Log { fini() { print('closing'); throw 'disk full' } }\n"
                         "global log = new Log()\n"
                         "return ResultBox.err('no input')";
    NyRuntime *runtime;
    OK(ny_runtime_new("end.nyash", source, options, &runtime, NULL));
    OK(ny_session_new(runtime, NULL, &session, NULL));
    assert(ny_session_run(session) == NY_STATUS_RAISED && strstr(ny_session_error(session), "no input"));
    assert(ny_session_end(session) == NY_STATUS_RAISED && strstr(ny_session_error(session), "disk full"));
    assert(ny_session_take_output(session, false).size == strlen("closing\n"));
    assert(ny_call_function(session, "print", NONE, NULL) == NY_STATUS_BAD_ARGUMENTS);
    ny_session_free(session);
    ny_runtime_free(runtime);
}

int main(int argc, char **argv) {
    assert(argc == 2);
    NyRuntimeOptions options = {.backend = (uint32_t)atoi(argv[1])};
    NyRuntime *runtime;
    char *error;
    assert(ny_runtime_new("bad.nyash", "\nprint(", &options, &runtime, &error) == NY_STATUS_COMPILE_ERROR);
    assert(runtime == NULL && strstr(error, "bad.nyash:2"));
    ny_string_free(error);
    assert(ny_runtime_new("absent.nyash", NULL, NULL, &runtime, NULL) == NY_STATUS_COMPILE_ERROR);

    OK(ny_runtime_new("edges.nyash", SOURCE, &options, &runtime, NULL));
    OK(ny_session_new(runtime, &(NyLimits){.interruptible = true}, &session, NULL));
    ny_runtime_free(runtime);
    OK(ny_session_run(session));
    assert(ny_session_run(session) == NY_STATUS_BAD_ARGUMENTS);
    values();
    handles();
    nulls();
    assert(ny_call_function(session, "quit", NONE, NULL) == NY_STATUS_EXITED);

    NyInterrupter *interrupter = ny_interrupter_new(session);
    pthread_t thread;
    pthread_create(&thread, NULL, interrupt, interrupter);
    assert(ny_call_function(session, "spin", NONE, NULL) == NY_STATUS_HALTED);
    pthread_join(thread, NULL);
    ny_session_free(session);
    ny_interrupt(interrupter);
    ny_interrupter_free(interrupter);
    failures_at_the_end(&options);
    puts("ok");
    return 0;
}
