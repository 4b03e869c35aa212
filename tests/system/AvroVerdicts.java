import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import org.apache.avro.Schema;
import org.apache.avro.SchemaCompatibility;

/**
 * Reads lines that hold a writer's schema, a tab and a reader's. Answers each with Apache Avro's
 * verdict, a tab and its text of the writer's, or with INVALID if either does not parse.
 */
public class AvroVerdicts {
  public static void main(String[] arguments) throws Exception {
    var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    var output = new PrintStream(System.out, true, StandardCharsets.UTF_8);
    for (String line; (line = input.readLine()) != null;) {
      String[] texts = line.split("\t");
      try {
        Schema writer = new Schema.Parser().parse(texts[0]);
        Schema reader = new Schema.Parser().parse(texts[1]);
        var verdict = SchemaCompatibility.checkReaderWriterCompatibility(reader, writer);
        output.println(verdict.getType() + "\t" + writer);
      } catch (RuntimeException invalid) {
        output.println("INVALID\t");
      }
    }
  }
}
