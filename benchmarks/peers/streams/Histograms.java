import java.util.Properties;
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
 * each. So this uses the Processor API, a thread for each core, and a cached in-memory store whose byte arrays
 * change in place and reach the changelog once a commit.
 *
 * <p>Leaves out the expiry of panes, merging the partitions' histograms and the models' totals.
 */
public final class Histograms implements Processor<byte[], byte[], Void, Void> {
    private static final String STORE = "panes";
    private static final LongAdder READ = new LongAdder();

    private final Event event = new Event();
    private KeyValueStore<String, byte[]> panes;

    @Override
    public void init(ProcessorContext<Void, Void> context) {
        panes = context.getStateStore(STORE);
    }

    @Override
    public void process(Record<byte[], byte[]> record) {
        event.read(record.value());
        String key = event.key();
        panes.put(key, event.countIn(panes.get(key)));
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
        ReadOnlyKeyValueStore<String, byte[]> store =
                streams.store(StoreQueryParameters.fromNameAndType(STORE, QueryableStoreTypes.keyValueStore()));
        var totals = new Event.Totals();
        try (var all = store.all()) {
            all.forEachRemaining(pane -> totals.add(pane.key, pane.value));
        }
        totals.print();
    }
}
