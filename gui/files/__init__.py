"""Getting projects and tables in, and keeping them safe."""
