// The bundler imports a program as its text.
declare module "*.nyash" {
  const text: string;
  export default text;
}
