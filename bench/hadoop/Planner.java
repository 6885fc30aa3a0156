import java.io.File;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.yarn.api.records.*;
import org.apache.hadoop.yarn.server.resourcemanager.RMContextImpl;
import org.apache.hadoop.yarn.server.resourcemanager.reservation.*;
import org.apache.hadoop.yarn.server.resourcemanager.reservation.exceptions.PlanningException;
import org.apache.hadoop.yarn.server.resourcemanager.reservation.planning.*;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.*;
import org.apache.hadoop.yarn.util.Clock;
import org.apache.hadoop.yarn.util.resource.*;

/**
 * Plays a script from bench/src/hadoop.rs on Hadoop's planner, with each agent favouring early and
 * late. It prints a line of JSON for each: the planning time, and the requests that were lost.
 */
public class Planner {
  static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
  static final long WARM_UP_NANOS = 3_000_000_000L, MEASURE_NANOS = 2_000_000_000L;

  sealed interface Event {
    long time();
  }

  record Submit(long time, ReservationId id, String user, int[] partitions,
      ReservationDefinition definition) implements Event {}

  /** A partition has this much from now on, and is to be replanned for `span` milliseconds. */
  record Resize(long time, int partition, Resource total, long span) implements Event {}

  record Variant(String agent, boolean early) {
    ReservationAgent create() {
      var created = agent.equals("greedy") ? new GreedyReservationAgent() : new AlignedPlannerWithGreedy();
      var settings = new Configuration(false);
      settings.setBoolean(ReservationAgent.FAVOR_EARLY_ALLOCATION, early);
      created.init(settings);
      return created;
    }
  }

  static class Script {
    final long step;
    final List<Resource> totals = new ArrayList<>();
    final List<Event> events = new ArrayList<>();
    private final Scanner words;
    private final List<String> extras = new ArrayList<>();

    Script(File file) throws Exception {
      words = new Scanner(file);
      step = words.nextLong();
      for (int left = words.nextInt(); left > 0; left--) extras.add("extra" + left);
      var settings = new Configuration(false);
      settings.setStrings("yarn.resource-types", extras.toArray(String[]::new));
      ResourceUtils.resetResourceTypes(settings);
      for (int left = words.nextInt(); left > 0; left--) totals.add(resource());
      while (words.hasNext()) {
        events.add(words.next().equals("submit")
            ? submit()
            : new Resize(words.nextLong(), words.nextInt(), resource(), words.nextLong()));
      }
    }

    private Resource resource() {
      var resource = Resource.newInstance(words.nextLong(), words.nextInt());
      for (var name : extras) resource.setResourceValue(name, words.nextLong());
      return resource;
    }

    private Submit submit() {
      long time = words.nextLong(), index = words.nextLong();
      var user = words.next();
      long arrival = words.nextLong(), deadline = words.nextLong();
      var interpreter = ReservationRequestInterpreter.valueOf(words.next());
      var partitions = new int[words.nextInt()];
      Arrays.setAll(partitions, at -> words.nextInt());
      var stages = new ArrayList<ReservationRequest>();
      for (int left = words.nextInt(); left > 0; left--) {
        stages.add(ReservationRequest.newInstance(resource(), words.nextInt(), words.nextInt(), words.nextLong()));
      }
      var requests = ReservationRequests.newInstance(stages, interpreter);
      var definition = ReservationDefinition.newInstance(arrival, deadline, requests, "job");
      return new Submit(time, ReservationId.newInstance(0, index), user, partitions, definition);
    }
  }

  /** One play of a script, on a plan for each partition. Only agents and the replanner are timed. */
  static class Pass implements Clock {
    final List<Plan> plans = new ArrayList<>();
    final List<Long> lost = new ArrayList<>();
    final ReservationAgent agent;
    long now, nanos;

    Pass(Script script, Variant variant, long limitNanos) throws Exception {
      agent = variant.create();
      // A context that was never started has no state store.
      var context = new RMContextImpl();
      for (var total : script.totals) {
        plans.add(new InMemoryPlan(null, new NoOverCommitPolicy(), agent, Resources.clone(total), script.step,
            new DominantResourceCalculator(), Resource.newInstance(1, 1), total, "plan", null, true,
            86_400_000L, context, this));
      }
      for (var event : script.events) {
        if (nanos > limitNanos) return;
        now = event.time();
        if (event instanceof Submit submit && !place(submit)) lost.add(submit.id.getId());
        if (event instanceof Resize resize) resize(resize);
      }
    }

    @Override
    public long getTime() {
      return now;
    }

    boolean place(Submit submit) throws Exception {
      for (int partition : submit.partitions) {
        var plan = plans.get(partition);
        // A ResourceManager does this in the background, and it keeps the plan small.
        plan.archiveCompletedReservations(now);
        long start = THREADS.getCurrentThreadCpuTime();
        try {
          if (agent.createReservation(submit.id, submit.user, plan, submit.definition)) return true;
        } catch (PlanningException noRoom) {
          continue;
        } finally {
          nanos += THREADS.getCurrentThreadCpuTime() - start;
        }
      }
      return false;
    }

    void resize(Resize resize) throws Exception {
      var plan = plans.get(resize.partition);
      plan.setTotalCapacity(resize.total);
      var before = ids(plan);
      if (before.isEmpty()) return;
      var withClock = SimpleCapacityReplanner.class.getDeclaredConstructor(Clock.class);
      withClock.setAccessible(true);
      var replanner = withClock.newInstance(this);
      replanner.init("plan", new CapacitySchedulerConfiguration(new Configuration(false), false) {
        @Override
        public long getEnforcementWindow(QueuePath queue) {
          return resize.span;
        }
      });
      long start = THREADS.getCurrentThreadCpuTime();
      try {
        replanner.plan(plan, null);
      } catch (NoSuchElementException emptied) {
        // It asks for the plan's last end even after it has evicted everything.
        if (!ids(plan).isEmpty()) throw emptied;
      }
      nanos += THREADS.getCurrentThreadCpuTime() - start;
      before.removeAll(ids(plan));
      lost.addAll(before);
    }

    static Set<Long> ids(Plan plan) {
      var ids = new HashSet<Long>();
      var all = plan.getAllReservations();
      if (all != null) all.forEach(reservation -> ids.add(reservation.getReservationId().getId()));
      return ids;
    }
  }

  public static void main(String[] arguments) throws Exception {
    org.apache.log4j.Logger.getRootLogger().setLevel(org.apache.log4j.Level.OFF);
    var script = new Script(new File(arguments[0]));
    var variants = List.of(new Variant("greedy", true), new Variant("greedy", false),
        new Variant("aligned", true), new Variant("aligned", false));
    for (var variant : variants) {
      long end = THREADS.getCurrentThreadCpuTime() + WARM_UP_NANOS;
      while (THREADS.getCurrentThreadCpuTime() < end) new Pass(script, variant, end - THREADS.getCurrentThreadCpuTime());
    }
    for (var variant : variants) {
      long end = THREADS.getCurrentThreadCpuTime() + MEASURE_NANOS;
      Pass best = null;
      do {
        var pass = new Pass(script, variant, Long.MAX_VALUE);
        if (best == null || pass.nanos < best.nanos) best = pass;
      } while (THREADS.getCurrentThreadCpuTime() < end);
      System.out.println("{\"agent\": \"" + variant.agent + "\", \"early\": " + variant.early
          + ", \"nanos\": " + best.nanos + ", \"lost\": " + best.lost + "}");
    }
  }
}
