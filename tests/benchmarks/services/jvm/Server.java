import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** A service that builds records and encodes them as JSON. The README above describes its knobs. */
public final class Server {
    private static final int CACHE_VALUE_BYTES = 1024;
    private static final int RECORDS = knob("RECORDS");
    private static final int SLOW_EVERY = knob("SLOW_EVERY");
    private static final int SLOW_TIMES = knob("SLOW_TIMES");
    private static final int LEAK_BYTES = knob("LEAK_BYTES");
    private static final int CACHE_ENTRIES = knob("CACHE_ENTRIES");

    // With no executor, one thread handles every request, so these need no lock.
    private static final List<byte[]> leaked = new ArrayList<>();
    private static final Map<Long, byte[]> cache = new HashMap<>();
    private static long requests;

    public static void main(String[] arguments) throws IOException {
        // Headers and body are separate writes, and the second would wait for a delayed ACK.
        System.setProperty("sun.net.httpserver.nodelay", "true");
        var server = HttpServer.create(new InetSocketAddress(System.getenv("HOST"), knob("PORT")), 0);
        server.createContext("/", Server::serve);
        server.start();
    }

    private static int knob(String name) {
        return Integer.parseInt(System.getenv(name));
    }

    private static void serve(HttpExchange exchange) throws IOException {
        long number = ++requests;
        byte[] body = render();
        if (SLOW_EVERY > 0 && number % SLOW_EVERY == 0) {
            for (int done = 1; done < SLOW_TIMES; done++) {
                body = render();
            }
        }
        keep(number);
        exchange.getResponseHeaders().set("Content-Type", "application/json");
        exchange.sendResponseHeaders(200, body.length);
        try (var out = exchange.getResponseBody()) {
            out.write(body);
        }
    }

    private static byte[] render() {
        List<Object> records = new ArrayList<>();
        for (int id = 0; id < RECORDS; id++) {
            Map<String, Object> record = new LinkedHashMap<>();
            record.put("id", id);
            record.put("name", "item-" + id);
            record.put("price", id % 100 + 0.25);
            record.put("tags", List.of("group-" + id % 7, "shelf-" + id % 13));
            records.add(record);
        }
        var json = new StringBuilder();
        encode(records, json);
        return json.toString().getBytes(StandardCharsets.UTF_8);
    }

    private static void encode(Object value, StringBuilder json) {
        String separator = "";
        if (value instanceof String text) {
            json.append('"').append(text.replace("\\", "\\\\").replace("\"", "\\\"")).append('"');
        } else if (value instanceof Map<?, ?> fields) {
            json.append('{');
            for (var field : fields.entrySet()) {
                encode(field.getKey(), json.append(separator));
                encode(field.getValue(), json.append(':'));
                separator = ",";
            }
            json.append('}');
        } else if (value instanceof List<?> items) {
            json.append('[');
            for (Object item : items) {
                encode(item, json.append(separator));
                separator = ",";
            }
            json.append(']');
        } else {
            json.append(value);
        }
    }

    private static void keep(long number) {
        if (LEAK_BYTES > 0) {
            leaked.add(filled(LEAK_BYTES));
        }
        if (CACHE_ENTRIES > 0) {
            cache.put(number, filled(CACHE_VALUE_BYTES));
            cache.remove(number - CACHE_ENTRIES);
        }
    }

    private static byte[] filled(int length) {
        byte[] bytes = new byte[length];
        Arrays.fill(bytes, (byte) 'x');
        return bytes;
    }
}
