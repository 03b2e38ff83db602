import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.StreamReadFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.Map;
import java.util.TreeMap;
import org.apache.avro.io.BinaryDecoder;
import org.apache.avro.io.DecoderFactory;

/**
 * What the JVM peers share: one event, which is read into again and again, and the histograms that it is counted in.
 *
 * <p>JSON goes through a streaming parser. Avro is read field by field, as a generated class's own decoder does, so
 * no registry is asked and no schema is resolved.
 */
public final class Event {
    private static final int BINS = 10_001;
    private static final long PANE_MS = 30_000;
    private static final int PREFIX_LENGTH = 5; // A zero byte, and the schema's ID in the registry.
    private static final JsonFactory JSON =
            JsonFactory.builder().enable(StreamReadFeature.USE_FAST_DOUBLE_PARSER).build();

    private BinaryDecoder avro;
    private String model;
    private String region;
    private long timeMs;
    private double score;
    private int label;

    public void read(byte[] payload) {
        try {
            if (payload[0] == 0) {
                readAvro(payload);
            } else {
                readJson(payload);
            }
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    private void readAvro(byte[] payload) throws IOException {
        avro = DecoderFactory.get().binaryDecoder(payload, PREFIX_LENGTH, payload.length - PREFIX_LENGTH, avro);
        avro.skipString();
        timeMs = avro.readLong();
        model = avro.readString();
        region = avro.readString();
        score = avro.readDouble();
        avro.readIndex();
        label = avro.readInt();
    }

    private void readJson(byte[] payload) throws IOException {
        try (JsonParser parser = JSON.createParser(payload)) {
            parser.nextToken();
            for (String field; (field = parser.nextFieldName()) != null; ) {
                parser.nextToken();
                switch (field) {
                    case "model" -> model = parser.getText();
                    case "region" -> region = parser.getText();
                    case "timestamp" -> timeMs = parser.getLongValue();
                    case "score" -> score = parser.getDoubleValue();
                    case "label" -> label = parser.getIntValue();
                    default -> parser.skipChildren();
                }
            }
        }
    }

    /** Of its histogram. */
    public String key() {
        return model + " " + region + " " + timeMs / PANE_MS;
    }

    /** The histogram is changed in place, or made if it is null. */
    public byte[] countIn(byte[] histogram) {
        ByteBuffer counts = ByteBuffer.wrap(histogram == null ? new byte[2 * BINS * Integer.BYTES] : histogram);
        int at = (label * BINS + (int) (score * (BINS - 1))) * Integer.BYTES;
        return counts.putInt(at, counts.getInt(at) + 1).array();
    }

    /** Counts as the harness wants them. */
    public static final class Totals {
        private final Map<String, Long> totals = new TreeMap<>();

        public void add(String key, byte[] histogram) {
            ByteBuffer counts = ByteBuffer.wrap(histogram);
            for (String label : new String[] {" negative", " positive"}) {
                long sum = 0;
                for (int bin = 0; bin < BINS; bin++) {
                    sum += counts.getInt();
                }
                totals.merge(key.split(" ")[0] + label, sum, Long::sum);
            }
        }

        public void print() throws IOException {
            System.out.println(new ObjectMapper().writeValueAsString(totals));
        }
    }
}
