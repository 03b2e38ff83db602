import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.LongAdder;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.FlatMapFunction;
import org.apache.flink.api.common.serialization.AbstractDeserializationSchema;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.typeinfo.PrimitiveArrayTypeInfo;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.runtime.state.FunctionInitializationContext;
import org.apache.flink.runtime.state.FunctionSnapshotContext;
import org.apache.flink.streaming.api.checkpoint.CheckpointedFunction;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.util.Collector;

/**
 * Flink's DataStream API on a local cluster: a histogram for each pane, model and region, with an exactly-once
 * checkpoint to disk every second.
 *
 * <p>keyBy and a window would serialise every event and hand it to another thread. So this counts in operator state,
 * chained to the source, with a subtask for each core and no copying of objects between the two.
 *
 * <p>Leaves out the expiry of panes, merging the subtasks' histograms and the models' totals.
 */
public final class Histograms implements FlatMapFunction<byte[], Void>, CheckpointedFunction {
    // A local cluster shares this process, so main can see these.
    private static final LongAdder READ = new LongAdder();
    private static final Queue<Map<String, byte[]>> SUBTASKS = new ConcurrentLinkedQueue<>();

    private transient Event event;
    private transient Map<String, byte[]> panes;
    private transient ListState<Map<String, byte[]>> state;

    @Override
    public void initializeState(FunctionInitializationContext context) throws Exception {
        var type = Types.MAP(Types.STRING, PrimitiveArrayTypeInfo.BYTE_PRIMITIVE_ARRAY_TYPE_INFO);
        state = context.getOperatorStateStore().getListState(new ListStateDescriptor<>("panes", type));
        event = new Event();
        panes = new HashMap<>();
        state.get().forEach(panes::putAll);
        SUBTASKS.add(panes);
    }

    @Override
    public void snapshotState(FunctionSnapshotContext context) throws Exception {
        state.clear();
        state.add(panes);
    }

    @Override
    public void flatMap(byte[] payload, Collector<Void> nothing) {
        event.read(payload);
        panes.compute(event.key(), (_, histogram) -> event.countIn(histogram));
        READ.increment();
    }

    private static final class Payloads extends AbstractDeserializationSchema<byte[]> {
        @Override
        public byte[] deserialize(byte[] payload) {
            return payload;
        }
    }

    public static void main(String[] args) throws Exception {
        long events = Long.parseLong(args[4]);
        var flink = StreamExecutionEnvironment.createLocalEnvironment(
                Math.min(8, Runtime.getRuntime().availableProcessors()),
                Configuration.fromMap(Map.of(
                        "execution.checkpointing.mode", "EXACTLY_ONCE",
                        "execution.checkpointing.interval", "1s",
                        "execution.checkpointing.dir", Path.of(args[5]).toUri().toString(),
                        "io.tmp.dirs", args[5],
                        "jobmanager.bind-host", "127.0.0.1",
                        "taskmanager.bind-host", "127.0.0.1",
                        "rest.bind-address", "127.0.0.1",
                        "pipeline.object-reuse", "true",
                        "restart-strategy.type", "none")));
        var source = KafkaSource.<byte[]>builder()
                .setBootstrapServers(args[0])
                .setTopics(args[1])
                .setGroupId(args[2])
                .setStartingOffsets(OffsetsInitializer.committedOffsets())
                .setValueOnlyDeserializer(new Payloads())
                .setProperty("isolation.level", "read_committed")
                .setProperty("max.poll.records", "10000")
                .setProperty("fetch.max.wait.ms", "10")
                .setProperty("receive.buffer.bytes", "-1")
                .setProperty("check.crcs", "false")
                .build();
        flink.fromSource(source, WatermarkStrategy.noWatermarks(), "read").flatMap(new Histograms());
        var ended = flink.executeAsync().getJobExecutionResult();
        while (READ.sum() < events) {
            if (ended.isDone()) {
                ended.get(); // This throws what the job failed with.
            }
            System.out.println(READ.sum());
            Thread.sleep(50);
        }
        var totals = new Event.Totals();
        SUBTASKS.forEach(panes -> panes.forEach(totals::add));
        totals.print();
    }
}
