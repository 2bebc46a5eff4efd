/* Nyash inside a C program; docs/embedding.md is the guide. cbindgen writes this file.
 *
 * Text is UTF-8. A pointer is null or valid, and a null that is not allowed gives NY_STATUS_BAD_ARGUMENTS.
 * Threads may share a runtime and an interrupter, and pass on a completer. A session stays on the thread that made it. */

#ifndef NYASH_H
#define NYASH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// In place of a receiver's type id, when any type will do.
#define NY_ANY_TYPE 0

// As the `result` of a `NyFunction`: it gives a future, whose completer its callback gets from `ny_completer_take`.
#define NY_GIVES_FUTURE 256

// Down to -8, these are the numbers that plugins use.
typedef enum NyStatus {
  NY_STATUS_OK = 0,
  // An unknown type, or a receiver of another type.
  NY_STATUS_BAD_TYPE = -2,
  // An id that `ny_method_id` did not give.
  NY_STATUS_BAD_METHOD = -3,
  // A null pointer, a malformed message, or a second run.
  NY_STATUS_BAD_ARGUMENTS = -4,
  // The program raised an error. The session can go on.
  NY_STATUS_RAISED = -5,
  NY_STATUS_BAD_UTF8 = -7,
  // A handle that has been released, or was never given.
  NY_STATUS_BAD_HANDLE = -8,
  // The source has mistakes, or a file or a provider cannot be used.
  NY_STATUS_COMPILE_ERROR = -10,
  // The program called `exit`.
  NY_STATUS_EXITED = -11,
  // A limit was passed or the session was interrupted. It runs no more code.
  NY_STATUS_HALTED = -12,
  // A fault in Nyash itself. The session can only be freed.
  NY_STATUS_INTERNAL = -13,
} NyStatus;

typedef enum NyBackend {
  NY_BACKEND_DEFAULT,
  NY_BACKEND_INTERPRETER,
  NY_BACKEND_VM,
  NY_BACKEND_JIT,
} NyBackend;

// The numbers are TLV's tags.
typedef enum NyTag {
  NY_TAG_BOOL = 1,
  NY_TAG_INTEGER = 3,
  NY_TAG_FLOAT = 5,
  NY_TAG_STRING = 6,
  NY_TAG_BYTES = 7,
  NY_TAG_HANDLE = 8,
  NY_TAG_NULL = 9,
} NyTag;

// Completes one future, on any thread. It may outlive the session.
typedef struct NyCompleter NyCompleter;

// Halts a session from another thread. It may outlive the session.
typedef struct NyInterrupter NyInterrupter;

// A compiled program, which any number of sessions on any threads may run.
typedef struct NyRuntime NyRuntime;

// One run of a program, with its own heap, globals and output.
typedef struct NySession NySession;

// Borrowed bytes, with no terminator. `data` may be null when `size` is 0.
typedef struct NyBytes {
  const uint8_t *data;
  size_t size;
} NyBytes;

// A box of one session. No number is given twice, and 0 never is.
typedef uint32_t NyHandle;

// All zeros gives the defaults.
typedef struct NyRuntimeOptions {
  // A `NyBackend`.
  uint32_t backend;
  // No files, processes, environment or shared libraries.
  bool sandbox;
} NyRuntimeOptions;

// One entry of a message. Only the fields that go with its tag mean anything.
typedef struct NyValue {
  // A `NyTag`.
  uint32_t tag;
  // An integer, or a bool.
  int64_t integer;
  double real;
  // A string, or bytes.
  struct NyBytes bytes;
  NyHandle handle;
  // The type of a handle in a reply. It is ignored in arguments.
  uint32_t type_id;
} NyValue;

// It may use `session`, but not end or free it. `args`, and their handles, are lent for the call. `*result` starts as
// null; its bytes are copied after the call, and its handle is released, so retain an argument's to give it back.
//
// To fail, it returns false. That raises a PluginError with the string in `*result`, or without one, passes on the
// error of the last call that it has made into the program.
typedef bool (*NyCallback)(const struct NySession *session,
                           void *data,
                           const struct NyValue *args,
                           struct NyValue *result);

// A function for programs to call.
typedef struct NyFunction {
  const char *name;
  // The number of its arguments.
  size_t arity;
  // Each session calls it on its own thread. In a worker, a call raises PluginError instead.
  NyCallback callback;
  // For the callback. It is used for as long as the runtime or any of its sessions lives.
  void *data;
  // The `NyTag` of all its results, or 0 for any that is allowed. The optimiser builds on it, and another is a TypeError.
  // With `NY_GIVES_FUTURE`, the callback leaves its result null.
  uint32_t result;
  // Whether arguments and the result may be handles, which leaves the optimiser less to prove. If not, one is a TypeError.
  bool uses_handles;
} NyFunction;

// All zeros means no limits.
typedef struct NyLimits {
  // For each call from the host.
  uint64_t timeout_ms;
  // In bytes.
  size_t max_memory;
  // Makes every compiled loop notice `ny_interrupt`. A timeout implies it.
  bool interruptible;
} NyLimits;

// When to poll again.
typedef struct NyDue {
  bool has_tasks;
  // The milliseconds until a task is due, rounded up; 0 if one is ready; -1 if none waits for a time.
  int64_t wait_ms;
} NyDue;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The id of a declared or a library box. It is the same in every session of a runtime.
enum NyStatus ny_type_id(const struct NySession *session, const char *name, uint32_t *out);

// The id of a method's name in this session, for a receiver of any type.
enum NyStatus ny_method_id(const struct NySession *session, const char *name, uint32_t *out);

// `new TYPE(args)`, where `args` is a TLV message or empty. The caller releases the handle.
enum NyStatus ny_new_box(const struct NySession *session,
                         uint32_t type_id,
                         struct NyBytes args,
                         NyHandle *out);

// `receiver.METHOD(args)`, for a receiver of that type or a descendant. `*out` is a TLV message of one value, valid
// until the next reply. The caller releases a handle in it. With a null `out`, the result is dropped.
enum NyStatus ny_call_method(const struct NySession *session,
                             NyHandle receiver,
                             uint32_t type_id,
                             uint32_t method_id,
                             struct NyBytes args,
                             struct NyBytes *out);

// Calls a top-level function. `args` and `out` are as for `ny_call_method`.
enum NyStatus ny_call_function(const struct NySession *session,
                               const char *name,
                               struct NyBytes args,
                               struct NyBytes *out);

// A handle to the top-level function that takes `arity` arguments, for `ny_call`. The caller releases it.
enum NyStatus ny_function(const struct NySession *session, const char *name, size_t arity, NyHandle *out);

// Calls a function by its handle, which is from `ny_function` or from the program. `args` and `out` are as for
// `ny_call_method`.
enum NyStatus ny_call(const struct NySession *session,
                      NyHandle function,
                      struct NyBytes args,
                      struct NyBytes *out);

// Makes the handle need one more release.
enum NyStatus ny_gc_retain(const struct NySession *session, NyHandle handle);

// If that was the box's last reference, its finaliser runs now.
enum NyStatus ny_gc_release(const struct NySession *session, NyHandle handle);

// Collects cycles now. `freed`, which may be null, receives the number of boxes freed.
enum NyStatus ny_gc_collect(const struct NySession *session, size_t *freed);

// Compiles `source`, under `name` in messages. With a null `source`, it reads the file `name`, and its project.
// `options` and `error` may be null. After a failure, `*error` is a message to free with `ny_string_free`.
enum NyStatus ny_runtime_new(const char *name,
                             const char *source,
                             const struct NyRuntimeOptions *options,
                             struct NyRuntime **out,
                             char **error);

// `ny_runtime_new`, for a program that may call the host's `count` functions.
enum NyStatus ny_runtime_new_with_functions(const char *name,
                                            const char *source,
                                            const struct NyRuntimeOptions *options,
                                            const struct NyFunction *functions,
                                            size_t count,
                                            struct NyRuntime **out,
                                            char **error);

// Its sessions may live on.
void ny_runtime_free(struct NyRuntime *runtime);

void ny_string_free(char *string);

// `limits` and `error` may be null. The program runs at `ny_session_run`, or else at the first call into it.
enum NyStatus ny_session_new(const struct NyRuntime *runtime,
                             const struct NyLimits *limits,
                             struct NySession **out,
                             char **error);

// Runs the initialisers, the top-level statements and the entry point. Globals stay.
enum NyStatus ny_session_run(const struct NySession *session);

// Releases every handle and runs the finalisers, and fails if any finaliser of the session has. Only the output and the
// error can be taken afterwards.
enum NyStatus ny_session_end(const struct NySession *session);

// Ends the session, if `ny_session_end` has not, and frees it.
void ny_session_free(struct NySession *session);

// Why the session's latest failing call failed. It is valid until the next one fails.
const char *ny_session_error(const struct NySession *session);

// Takes what the program has written to stdout, or to stderr. It is valid until this is called again.
struct NyBytes ny_session_take_output(const struct NySession *session, bool from_stderr);

// Null if `session` is.
struct NyInterrupter *ny_interrupter_new(const struct NySession *session);

// It takes a lock, so it is not for signal handlers.
void ny_interrupt(const struct NyInterrupter *interrupter);

void ny_interrupter_free(struct NyInterrupter *interrupter);

// Gives a turn to each task that is ready, and never waits. `due` may be null.
enum NyStatus ny_session_poll(const struct NySession *session, struct NyDue *due);

// Inside the callback of a function that gives a future: its completer. It is null anywhere else, and the second time.
// Pass it to one of `ny_complete`, `ny_fail` and `ny_completer_free`, each of which frees it.
struct NyCompleter *ny_completer_take(const struct NySession *session);

// Has `await` give the value. Its bytes are copied now, and its handle is released when the session takes it. A value
// that cannot be read fails the future with PluginError.
enum NyStatus ny_complete(struct NyCompleter *completer,
                          const struct NyValue *value);

// Has `await` raise an ErrorBox.
enum NyStatus ny_fail(struct NyCompleter *completer, const char *kind, const char *message);

// False once the program has cancelled the future, or the session has ended. Completing it then does nothing.
bool ny_completer_is_wanted(const struct NyCompleter *completer);

// Has `await` raise CancelledError.
void ny_completer_free(struct NyCompleter *completer);

// Makes a message of `count` values, valid until this is called again. A string holds at most 65,535 bytes.
enum NyStatus ny_tlv_encode(const struct NySession *session,
                            const struct NyValue *values,
                            size_t count,
                            struct NyBytes *out);

// Reads the one value of a reply. Its bytes, of any length, point into the reply.
enum NyStatus ny_tlv_decode(const struct NySession *session, struct NyBytes reply, struct NyValue *out);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* NYASH_H */
