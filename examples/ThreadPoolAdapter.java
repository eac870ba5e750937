// Java's ThreadPoolExecutor under test, on the bare protocol with no kit. It needs Java 17 or later:
//   queuespec check -- java examples/ThreadPoolAdapter.java

import java.io.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.regex.*;

public class ThreadPoolAdapter {
    static final String HELLO = """
        ,"name":"java-ThreadPoolExecutor","results":true,"parallel":true,"reset_fields":["capacity"],
        "choices":{"cancel_when_active":"signals","order":"any"},
        "ops":["reset","add","finish","cancel","wait_job","tune","stop","stop_and_wait","wait_until_stopped","observe"]
        """.replace("\n", "");
    /** The calls that this adapter is sent are flat, with plain strings. Use a JSON library for any more. */
    static final Pattern FIELD = Pattern.compile("\"(\\w+)\":\\s*\"?([^\",}]*)");
    static final ExecutorService callers = Executors.newCachedThreadPool();

    public static void main(String[] arguments) throws IOException {
        var lines = new BufferedReader(new InputStreamReader(System.in));
        ThreadPoolAdapter instance = null;
        for (String line; (line = lines.readLine()) != null; ) {
            var call = new HashMap<String, String>();
            FIELD.matcher(line).results().forEach(field -> call.put(field.group(1), field.group(2)));
            switch (call.get("op")) {
                case "hello" -> reply(call, HELLO);
                case "reset" -> {
                    if (instance != null) instance.discard();
                    instance = new ThreadPoolAdapter(call);
                    reply(call, "");
                }
                default -> { // Each call has a thread, so that one may block and several may race.
                    var current = instance;
                    callers.execute(() -> reply(call, current.answer(call)));
                }
            }
        }
        System.exit(0);
    }

    static void reply(Map<String, String> call, String fields) {
        System.out.println("{\"id\":" + call.get("id") + fields + "}");
    }

    static void report(String event, String job) {
        System.out.println("{\"event\":\"" + event + "\"" + field("job", job) + "}");
    }

    static String field(String name, String value) {
        return ",\"" + name + "\":\"" + value.replaceAll("[\"\\\\\\p{Cntrl}]", " ") + "\"";
    }

    final ThreadPoolExecutor pool;
    final Map<String, Future<String>> futures = new ConcurrentHashMap<>();
    /** Each job's gate, which is given the call of `finish`. */
    final Map<String, CompletableFuture<Map<String, String>>> gates = new ConcurrentHashMap<>();

    ThreadPoolAdapter(Map<String, String> reset) {
        int threads = Integer.parseInt(reset.get("concurrency"));
        int capacity = reset.containsKey("capacity") ? Integer.parseInt(reset.get("capacity")) : Integer.MAX_VALUE;
        pool = new ThreadPoolExecutor(threads, threads, 0, TimeUnit.SECONDS, new LinkedBlockingQueue<>(capacity));
    }

    void discard() {
        pool.shutdownNow();
        futures.values().forEach(future -> future.cancel(false));
        gates.values().forEach(gate -> gate.complete(Map.of("outcome", "ok")));
    }

    String handle(String job) throws ExecutionException {
        report("started", job);
        while (true) {
            try {
                var finish = gates.get(job).get();
                String value = finish.getOrDefault("value", "");
                if (!finish.get("outcome").equals("ok")) throw new IllegalStateException(value);
                return value;
            } catch (InterruptedException interrupt) {
                report("cancelled", job);
            }
        }
    }

    String answer(Map<String, String> call) {
        String job = call.get("job");
        try {
            switch (call.get("op")) {
                case "add" -> {
                    gates.put(job, new CompletableFuture<>());
                    futures.put(job, pool.submit(() -> handle(job)));
                }
                case "finish" -> gates.get(job).complete(call);
                case "cancel" -> {
                    if (!futures.get(job).cancel(true)) return field("error", "job_closed");
                }
                case "wait_job" -> {
                    return field("result", futures.get(job).get());
                }
                case "tune" -> resize(Integer.parseInt(call.get("concurrency")));
                case "stop" -> pool.shutdown();
                case "stop_and_wait" -> {
                    pool.shutdown();
                    pool.awaitTermination(1, TimeUnit.DAYS);
                }
                case "wait_until_stopped" -> pool.awaitTermination(1, TimeUnit.DAYS);
                case "observe" -> {
                    return ",\"pending\":" + pool.getQueue().size();
                }
            }
            return "";
        } catch (RejectedExecutionException full) {
            return field("error", "refused");
        } catch (CancellationException cancelled) {
            return "";
        } catch (ExecutionException failed) {
            return field("failure", failed.getCause().getMessage());
        } catch (InterruptedException | RuntimeException mistake) {
            return field("error", "adapter") + field("message", mistake.toString());
        }
    }

    /** The core size may never be above the maximum, so the order of the two changes matters. */
    synchronized void resize(int threads) {
        if (threads > pool.getMaximumPoolSize()) pool.setMaximumPoolSize(threads);
        pool.setCorePoolSize(threads);
        pool.setMaximumPoolSize(threads);
    }
}
