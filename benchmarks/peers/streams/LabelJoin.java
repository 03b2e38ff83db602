import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.StreamReadFeature;
import com.fasterxml.jackson.core.StreamWriteFeature;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Repartitioned;
import org.apache.kafka.streams.processor.PunctuationType;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

/**
 * Kafka Streams with exactly_once_v2: the label join, on RocksDB and its changelog, committed every second.
 *
 * <p>The DSL's joins can neither drop a duplicate nor take back an earlier result, so one processor does the join.
 * Both inputs are parsed once, by a streaming parser, and go by id through one topic in a compact binary form. An
 * id's state is its events in that same form, so it takes one look-up and one write for each.
 *
 * <p>Ids are forgotten by an hourly scan, which no run is long enough to reach. Leaves out the end of waits, the
 * offsets in corrections, withdrawals, and checks of the records.
 *
 * <p>It is given BROKERS PREDICTIONS LABELS OUTPUT GROUP DIRECTORY.
 */
public final class LabelJoin extends ContextualProcessor<byte[], byte[], byte[], byte[]> {
    private static final long HORIZON_MS = Duration.ofDays(7).toMillis();
    private static final String STORE = "ids";
    private static final byte NEGATIVE = 0, POSITIVE = 1, UNLABELLED = 2, PREDICTION = 3;
    private static final String[] CLASSES = {"negative", "positive", "unlabelled"};
    private static final JsonFactory JSON = JsonFactory.builder()
            .enable(StreamReadFeature.USE_FAST_DOUBLE_PARSER)
            .enable(StreamWriteFeature.USE_FAST_DOUBLE_WRITER)
            .build();

    /** A label's kind is its class. */
    private record Event(byte kind, long timeMs, double score, byte[] model, byte[] region) {
        byte[] encoded() {
            if (kind != PREDICTION) {
                return ByteBuffer.allocate(9).put(kind).putLong(timeMs).array();
            }
            return ByteBuffer.allocate(21 + model.length + region.length)
                    .put(kind).putLong(timeMs).putDouble(score)
                    .putShort((short) model.length).put(model)
                    .putShort((short) region.length).put(region)
                    .array();
        }

        static List<Event> decoded(byte[] bytes) {
            List<Event> events = new ArrayList<>(4);
            for (ByteBuffer in = ByteBuffer.wrap(bytes); in.hasRemaining(); ) {
                byte kind = in.get();
                events.add(kind == PREDICTION
                        ? new Event(kind, in.getLong(), in.getDouble(), text(in), text(in))
                        : new Event(kind, in.getLong(), 0, null, null));
            }
            return events;
        }

        private static byte[] text(ByteBuffer in) {
            byte[] text = new byte[in.getShort()];
            in.get(text);
            return text;
        }
    }

    private final ByteArrayOutputStream buffer = new ByteArrayOutputStream();
    private KeyValueStore<byte[], byte[]> ids;

    @Override
    public void init(ProcessorContext<byte[], byte[]> context) {
        super.init(context);
        ids = context.getStateStore(STORE);
        context.schedule(Duration.ofHours(1), PunctuationType.WALL_CLOCK_TIME, this::forget);
    }

    @Override
    public void process(Record<byte[], byte[]> record) {
        byte[] stored = ids.get(record.key());
        List<Event> known = stored == null ? List.of() : Event.decoded(stored);
        Event event = Event.decoded(record.value()).getFirst();
        for (Event other : known) {
            if (other.kind != PREDICTION) {
                continue;
            }
            if (event.kind == PREDICTION) {
                if (Arrays.equals(other.model, event.model)) {
                    return;
                }
            } else if (inTime(event, other)) {
                Event former = latestLabel(known, other);
                if (former == null || (former.timeMs <= event.timeMs && former.kind != event.kind)) {
                    emit(record, other, event.kind, CLASSES[former == null ? UNLABELLED : former.kind]);
                }
            }
        }
        if (event.kind == PREDICTION) {
            Event label = latestLabel(known, event);
            emit(record, event, label == null ? UNLABELLED : label.kind, null);
        }
        byte[] added = record.value();
        ids.put(record.key(), stored == null
                ? added
                : ByteBuffer.allocate(stored.length + added.length).put(stored).put(added).array());
    }

    private static boolean inTime(Event label, Event prediction) {
        return Math.abs(label.timeMs - prediction.timeMs) <= HORIZON_MS;
    }

    private static Event latestLabel(List<Event> events, Event prediction) {
        Event latest = null;
        for (Event event : events) {
            if (event.kind != PREDICTION && inTime(event, prediction)
                    && (latest == null || latest.timeMs <= event.timeMs)) {
                latest = event;
            }
        }
        return latest;
    }

    private void emit(Record<byte[], byte[]> record, Event prediction, byte label, String replaces) {
        buffer.reset();
        try (JsonGenerator json = JSON.createGenerator(buffer)) {
            json.writeStartObject();
            json.writeNumberField("score", prediction.score);
            json.writeFieldName("label");
            if (label == UNLABELLED) {
                json.writeNull();
            } else {
                json.writeNumber(label);
            }
            json.writeNumberField("timestamp", prediction.timeMs);
            json.writeFieldName("model");
            json.writeUTF8String(prediction.model, 0, prediction.model.length);
            json.writeFieldName("region");
            json.writeUTF8String(prediction.region, 0, prediction.region.length);
            if (replaces != null) {
                json.writeObjectFieldStart("streameval");
                json.writeStringField("replaces", replaces);
                json.writeEndObject();
            }
            json.writeEndObject();
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
        context().forward(record.withValue(buffer.toByteArray()));
    }

    private void forget(long nowMs) {
        try (var all = ids.all()) {
            all.forEachRemaining(id -> {
                if (Event.decoded(id.value).stream().allMatch(event -> event.timeMs + 2 * HORIZON_MS < nowMs)) {
                    ids.delete(id.key);
                }
            });
        }
    }

    private static KeyValue<byte[], byte[]> parse(byte[] key, byte[] payload) {
        byte[] id = null, model = null, region = null;
        byte kind = PREDICTION;
        long timeMs = 0;
        double score = 0;
        try (JsonParser parser = JSON.createParser(payload)) {
            parser.nextToken();
            for (String field; (field = parser.nextFieldName()) != null; ) {
                parser.nextToken();
                switch (field) {
                    case "id" -> id = parser.getText().getBytes(StandardCharsets.UTF_8);
                    case "model" -> model = parser.getText().getBytes(StandardCharsets.UTF_8);
                    case "region" -> region = parser.getText().getBytes(StandardCharsets.UTF_8);
                    case "timestamp", "at" -> timeMs = parser.getLongValue();
                    case "score" -> score = parser.getDoubleValue();
                    case "label" -> kind = parser.getIntValue() == 0 ? NEGATIVE : POSITIVE;
                    default -> parser.skipChildren();
                }
            }
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
        return KeyValue.pair(id, new Event(kind, timeMs, score, model, region).encoded());
    }

    static void main(String[] args) {
        Properties config = new Properties();
        config.put("bootstrap.servers", args[0]);
        config.put("application.id", args[4]);
        config.put("state.dir", args[5]);
        config.put("default.key.serde", Serdes.ByteArraySerde.class);
        config.put("default.value.serde", Serdes.ByteArraySerde.class);
        config.put("processing.guarantee", "exactly_once_v2");
        config.put("commit.interval.ms", 1000);
        config.put("max.task.idle.ms", -1);
        config.put("num.stream.threads", Math.min(8, Runtime.getRuntime().availableProcessors()));
        config.put("consumer.max.poll.records", 10_000);
        config.put("buffered.records.per.partition", 20_000);
        config.put("consumer.fetch.max.wait.ms", 10);
        config.put("consumer.receive.buffer.bytes", -1);
        config.put("consumer.check.crcs", false);
        config.put("producer.batch.size", 256 << 10);

        StreamsBuilder builder = new StreamsBuilder();
        // An id seldom comes twice within one commit, so a record cache would only add work.
        builder.addStateStore(
                Stores.keyValueStoreBuilder(Stores.persistentKeyValueStore(STORE), Serdes.ByteArray(), Serdes.ByteArray()));
        builder.<byte[], byte[]>stream(List.of(args[1], args[2]))
                .map(LabelJoin::parse)
                .repartition(Repartitioned.<byte[], byte[]>as("by-id").withNumberOfPartitions(8))
                .process(LabelJoin::new, STORE)
                .to(args[3]);
        new KafkaStreams(builder.build(), config).start();
    }
}
