import static java.nio.charset.StandardCharsets.UTF_8;

import com.rabbitmq.client.AMQP;
import com.rabbitmq.client.Address;
import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import com.rabbitmq.client.ConnectionFactory;
import com.rabbitmq.client.DefaultConsumer;
import com.rabbitmq.client.Envelope;
import com.rabbitmq.client.MessageProperties;
import com.rabbitmq.client.Recoverable;
import com.rabbitmq.client.RecoveryListener;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;

/**
 * Connects to the first of the given nodes, holds deliveries while that node dies, and leaves it to
 * the library to restore the connection, channel, queues, bindings and consumers on another.
 */
public final class Recovery {
  private static final long PATIENCE_SECONDS = 60;

  /** A delivery, whose text has a star if it is marked as redelivered. */
  private record Delivery(String text, long tag) {}

  private Recovery() {}

  public static void main(String[] args) throws Exception {
    List<Address> nodes = Arrays.stream(args).map(Address::parseAddress).toList();
    List<Address> candidates = new ArrayList<>(nodes.subList(0, 1));
    ConnectionFactory factory = new ConnectionFactory();
    factory.setAutomaticRecoveryEnabled(true);
    factory.setNetworkRecoveryInterval(200);
    try (Connection connection = factory.newConnection(null, () -> new ArrayList<>(candidates), "recovery")) {
      candidates.addAll(nodes.subList(1, nodes.size()));
      surviveTheNodesDeath(connection);
    }
  }

  private static void surviveTheNodesDeath(Connection connection) throws Exception {
    Semaphore recovered = watchRecovery(connection);
    Channel channel = connection.createChannel();
    channel.confirmSelect();
    channel.basicQos(2);
    channel.exchangeDeclare("orders", "fanout", true);
    channel.queueDeclare("work", true, false, false, null);
    channel.queueBind("work", "orders", "");
    String exclusive = channel.queueDeclare().getQueue();
    channel.queueBind(exclusive, "orders", "");
    BlockingQueue<Delivery> work = consume(channel, "work", false);
    BlockingQueue<Delivery> copies = consume(channel, exclusive, true);

    publish(channel, "a", "b", "c", "d");
    channel.basicAck(expect(work, "a"), false);
    long staleTag = expect(work, "b");
    expect(work, "c");
    expect(copies, "a", "b", "c", "d");
    System.out.println("ready for the node to die");
    if (!recovered.tryAcquire(PATIENCE_SECONDS, TimeUnit.SECONDS)) {
      throw new AssertionError("the connection did not recover");
    }

    channel.basicAck(staleTag, false); // the library must drop it
    publish(channel, "e");
    expect(copies, "e");
    // The dead node's deliveries return once the cluster gives it up, so their order is open.
    List<String> seen = new ArrayList<>();
    while (seen.size() < 4) {
      Delivery delivery = next(work);
      seen.add(delivery.text());
      channel.basicAck(delivery.tag(), false);
    }
    equal(List.of("b*", "c*", "d", "e"), seen.stream().sorted().toList());
    channel.close();
    equal(0, connection.createChannel().queueDeclarePassive("work").getMessageCount());
  }

  private static Semaphore watchRecovery(Connection connection) {
    Semaphore recovered = new Semaphore(0);
    ((Recoverable) connection).addRecoveryListener(new RecoveryListener() {
      @Override
      public void handleRecoveryStarted(Recoverable lost) {
        System.out.println("recovering");
      }

      @Override
      public void handleRecovery(Recoverable restored) {
        recovered.release();
      }
    });
    return recovered;
  }

  private static BlockingQueue<Delivery> consume(Channel channel, String queue, boolean autoAck) throws IOException {
    BlockingQueue<Delivery> deliveries = new LinkedBlockingQueue<>();
    channel.basicConsume(queue, autoAck, new DefaultConsumer(channel) {
      @Override
      public void handleDelivery(String consumer, Envelope envelope, AMQP.BasicProperties properties, byte[] body) {
        deliveries.add(new Delivery(new String(body, UTF_8) + (envelope.isRedeliver() ? "*" : ""), envelope.getDeliveryTag()));
      }
    });
    return deliveries;
  }

  private static void publish(Channel channel, String... bodies) throws Exception {
    for (String body : bodies) {
      channel.basicPublish("orders", "", MessageProperties.PERSISTENT_BASIC, body.getBytes(UTF_8));
    }
    channel.waitForConfirmsOrDie(TimeUnit.SECONDS.toMillis(PATIENCE_SECONDS));
  }

  private static Delivery next(BlockingQueue<Delivery> deliveries) throws InterruptedException {
    Delivery delivery = deliveries.poll(PATIENCE_SECONDS, TimeUnit.SECONDS);
    if (delivery == null) {
      throw new AssertionError("no delivery came");
    }
    return delivery;
  }

  /** Returns the last one's tag. */
  private static long expect(BlockingQueue<Delivery> deliveries, String... texts) throws InterruptedException {
    long tag = 0;
    for (String text : texts) {
      Delivery delivery = next(deliveries);
      equal(text, delivery.text());
      tag = delivery.tag();
    }
    return tag;
  }

  private static void equal(Object want, Object got) {
    if (!want.equals(got)) {
      throw new AssertionError("got " + got + ", want " + want);
    }
  }
}
