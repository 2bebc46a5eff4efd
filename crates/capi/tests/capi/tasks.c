/* Polling, and futures that the host completes.
 * Its argument is a NyBackend. It prints "ok", or aborts at the first assertion that fails. */

#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "nyash.h"

#define OK(call) assert((call) == NY_STATUS_OK)

static const char SOURCE[] =
    "box Cat { fini() { print('gone') } }\n"
    "function cat() { return new Cat() }\n"
    "function begin() { nowait f = print(try { await ask() } catch (e) { e }) }\n"
    "function give_up() { ask().cancel() }\n"
    "function nap() { nowait f = TimeBox.sleep(1000000) }\n"
    "function forgotten() { plain(); try { await forget() } catch (e) { print(e.kind()) } }\n";
static const NyBytes NONE = {0};

static NySession *session;
static NyCompleter *pending;

static bool ask(const NySession *caller, void *data, const NyValue *args, NyValue *result) {
    (void)data, (void)args, (void)result;
    pending = ny_completer_take(caller);
    assert(pending != NULL && ny_completer_take(caller) == NULL);
    return true;
}

static bool forget(const NySession *caller, void *data, const NyValue *args, NyValue *result) {
    (void)caller, (void)data, (void)args, (void)result;
    return true;
}

static bool plain(const NySession *caller, void *data, const NyValue *args, NyValue *result) {
    (void)data, (void)args, (void)result;
    assert(ny_completer_take(caller) == NULL);
    return true;
}

static void *answer(void *completer) {
    char text[] = "from afar";
    NyValue value = {.tag = NY_TAG_STRING, .bytes = {(const uint8_t *)text, strlen(text)}};
    OK(ny_complete(completer, &value));
    memset(text, 0, sizeof text);
    return NULL;
}

static NyCompleter *begin(void) {
    NyDue due;
    OK(ny_call_function(session, "begin", NONE, NULL));
    OK(ny_session_poll(session, &due));
    assert(due.has_tasks && due.wait_ms == -1 && ny_completer_is_wanted(pending));
    return pending;
}

/* Runs the tasks to their end, and gives whether their output starts so. */
static bool prints(const char *start) {
    NyDue due;
    do OK(ny_session_poll(session, &due));
    while (due.wait_ms == 0);
    NyBytes output = ny_session_take_output(session, false);
    return !due.has_tasks && output.size >= strlen(start) && memcmp(output.data, start, strlen(start)) == 0;
}

int main(int argc, char **argv) {
    assert(argc == 2);
    NyRuntimeOptions options = {.backend = (uint32_t)atoi(argv[1])};
    NyFunction functions[] = {
        {.name = "ask", .callback = ask, .result = NY_GIVES_FUTURE},
        {.name = "forget", .callback = forget, .result = NY_GIVES_FUTURE},
        {.name = "plain", .callback = plain},
    };
    NyRuntime *runtime;
    OK(ny_runtime_new_with_functions("tasks.nyash", SOURCE, &options, functions, 3, &runtime, NULL));
    OK(ny_session_new(runtime, NULL, &session, NULL));

    pthread_t thread;
    assert(pthread_create(&thread, NULL, answer, begin()) == 0 && pthread_join(thread, NULL) == 0);
    assert(prints("from afar\n"));
    OK(ny_fail(begin(), "Closed", "no answer"));
    assert(prints("Closed: no answer\n"));
    ny_completer_free(begin());
    assert(prints("CancelledError"));
    OK(ny_call_function(session, "forgotten", NONE, NULL));
    assert(prints("CancelledError\n"));

    NyBytes reply;
    NyValue value;
    OK(ny_call_function(session, "cat", NONE, &reply));
    OK(ny_tlv_decode(session, reply, &value));
    OK(ny_complete(begin(), &value));
    assert(prints("Cat()\ngone\n"));
    OK(ny_complete(begin(), &value));
    assert(prints("PluginError: the host's future: handle"));

    value = (NyValue){.tag = NY_TAG_STRING, .bytes = {(const uint8_t *)"\xff", 1}};
    assert(ny_complete(begin(), &value) == NY_STATUS_BAD_UTF8 && prints("PluginError"));
    assert(ny_complete(begin(), NULL) == NY_STATUS_BAD_ARGUMENTS && prints("PluginError"));
    assert(ny_fail(begin(), NULL, "") == NY_STATUS_BAD_ARGUMENTS && prints("PluginError"));
    assert(ny_complete(NULL, &value) == NY_STATUS_BAD_ARGUMENTS && !ny_completer_is_wanted(NULL));
    assert(ny_session_poll(NULL, NULL) == NY_STATUS_BAD_ARGUMENTS && ny_completer_take(session) == NULL);

    OK(ny_call_function(session, "give_up", NONE, NULL));
    OK(ny_session_poll(session, NULL));
    assert(!ny_completer_is_wanted(pending));
    ny_completer_free(pending);

    NyDue due;
    NyCompleter *late = begin();
    OK(ny_call_function(session, "nap", NONE, NULL));
    OK(ny_session_poll(session, &due));
    assert(due.has_tasks && due.wait_ms > 0 && due.wait_ms <= 1000000);
    ny_session_free(session);
    ny_runtime_free(runtime);
    assert(!ny_completer_is_wanted(late));
    answer(late);
    puts("ok");
    return 0;
}
