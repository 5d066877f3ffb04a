from benches.harness import main

if __name__ == "__main__":
    main("benches.calibration")
