import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.StreamReadFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.Map;
import java.util.Properties;
import java.util.TreeMap;
import java.util.concurrent.atomic.LongAdder;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StoreQueryParameters;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.QueryableStoreTypes;
import org.apache.kafka.streams.state.ReadOnlyKeyValueStore;
import org.apache.kafka.streams.state.Stores;

/**
 * Kafka Streams with exactly_once_v2: a histogram for each pane, model and region, committed every second.
 *
 * <p>The DSL's groupBy and aggregate would send every event through Kafka again and serialise a histogram for
 * each. So this uses the Processor API, a streaming JSON parser, a thread for each core, and a cached in-memory
 * store whose byte arrays change in place and reach the changelog once a commit.
 *
 * <p>Leaves out the expiry of panes, merging the partitions' histograms and the models' totals.
 */
public final class Histograms implements Processor<byte[], byte[], Void, Void> {
    private static final int BINS = 10_001;
    private static final long PANE_MS = 30_000;
    private static final String STORE = "panes";
    private static final JsonFactory JSON =
            JsonFactory.builder().enable(StreamReadFeature.USE_FAST_DOUBLE_PARSER).build();
    private static final LongAdder READ = new LongAdder();

    private KeyValueStore<String, byte[]> panes;

    @Override
    public void init(ProcessorContext<Void, Void> context) {
        panes = context.getStateStore(STORE);
    }

    @Override
    public void process(Record<byte[], byte[]> record) {
        String model = null;
        String region = null;
        long timeMs = 0;
        double score = 0;
        int label = 0;
        try (JsonParser parser = JSON.createParser(record.value())) {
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
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
        String key = model + " " + region + " " + timeMs / PANE_MS;
        byte[] stored = panes.get(key);
        ByteBuffer counts = stored == null ? ByteBuffer.allocate(2 * BINS * Integer.BYTES) : ByteBuffer.wrap(stored);
        int at = (label * BINS + (int) (score * (BINS - 1))) * Integer.BYTES;
        counts.putInt(at, counts.getInt(at) + 1);
        panes.put(key, counts.array());
        READ.increment();
    }

    public static void main(String[] args) throws Exception {
        long events = Long.parseLong(args[4]);
        Properties config = new Properties();
        config.put("bootstrap.servers", args[0]);
        config.put("application.id", args[2]);
        config.put("state.dir", args[5]);
        config.put("processing.guarantee", "exactly_once_v2");
        config.put("commit.interval.ms", 1000);
        config.put("num.stream.threads", Math.min(8, Runtime.getRuntime().availableProcessors()));
        config.put("statestore.cache.max.bytes", 256 << 20);
        config.put("consumer.max.poll.records", 10_000);
        config.put("buffered.records.per.partition", 20_000);
        config.put("consumer.fetch.max.wait.ms", 10);
        config.put("consumer.receive.buffer.bytes", -1);
        config.put("consumer.check.crcs", false);
        config.put("producer.compression.type", "lz4");
        config.put("producer.batch.size", 512 << 10);

        Topology topology = new Topology()
                .addSource("read", new ByteArrayDeserializer(), new ByteArrayDeserializer(), args[1])
                .addProcessor("count", Histograms::new, "read")
                .addStateStore(
                        Stores.keyValueStoreBuilder(
                                        Stores.inMemoryKeyValueStore(STORE), Serdes.String(), Serdes.ByteArray())
                                .withCachingEnabled(),
                        "count");
        KafkaStreams streams = new KafkaStreams(topology, config);
        streams.start();
        while (READ.sum() < events || streams.state() != KafkaStreams.State.RUNNING) {
            if (streams.state().hasStartedOrFinishedShuttingDown()) {
                System.exit(1);
            }
            System.out.println(READ.sum());
            Thread.sleep(50);
        }
        System.out.println(new ObjectMapper().writeValueAsString(totals(streams)));
    }

    private static Map<String, Long> totals(KafkaStreams streams) {
        ReadOnlyKeyValueStore<String, byte[]> store =
                streams.store(StoreQueryParameters.fromNameAndType(STORE, QueryableStoreTypes.keyValueStore()));
        Map<String, Long> totals = new TreeMap<>();
        try (var all = store.all()) {
            all.forEachRemaining(pane -> {
                ByteBuffer counts = ByteBuffer.wrap(pane.value);
                for (String label : new String[] {" negative", " positive"}) {
                    long sum = 0;
                    for (int bin = 0; bin < BINS; bin++) {
                        sum += counts.getInt();
                    }
                    totals.merge(pane.key.split(" ")[0] + label, sum, Long::sum);
                }
            });
        }
        return totals;
    }
}
