// Reads an annotation and pixels as JSON, and prints where Allmaps puts them, in degrees.
import { readFileSync } from "node:fs";
import { parseAnnotation } from "@allmaps/annotation";
import { ProjectedGcpTransformer } from "@allmaps/project";

const { annotation, pixels } = JSON.parse(readFileSync(0, "utf8"));
const transformer = ProjectedGcpTransformer.fromGeoreferencedMap(parseAnnotation(annotation)[0]);
console.log(JSON.stringify(pixels.map((pixel) => transformer.transformToGeo(pixel))));
